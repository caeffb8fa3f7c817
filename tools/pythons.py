"""Finds an interpreter. asv loads this too, and may be installed where tf-retracing isn't."""

import os
import subprocess
from pathlib import Path


def find_python(version: str) -> Path | None:
    """Find a Python such as "3.11", including one that pyenv has installed but not activated."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for installed in sorted(pyenv.glob(f"versions/{version}.*/bin/python{version}")):
        return installed
    # Unlike `uv python find`, this downloads a missing Python where uv is allowed to.
    print_path = "import sys; print(sys._base_executable)"
    command = ["uv", "run", "--isolated", "--no-project", f"--python={version}", "python", "-c", print_path]
    found = subprocess.run(command, capture_output=True, text=True)
    return Path(found.stdout.strip()) if found.returncode == 0 else None
