import subprocess
from pathlib import Path

import pytest

from tools.environments import Version, require_python

HERE = Path(__file__).parent
ROOT = HERE.parents[1]

# These download over a gigabyte, so pytest runs them only when given the file, as by `make test-packages`.
collect_ignore = ["test_packages.py"]


@pytest.fixture(scope="session")
def python():
    """An environment with what the packages need, and the working tree's tf-retracing."""
    version, folder = Version.from_lock(HERE / "requirements.txt"), ROOT / ".tools/packages"
    install = ["uv", "pip", "install", "--quiet", f"--python={folder}", "--compile-bytecode", "--no-deps"]
    for command in (
        ["uv", "venv", "--quiet", "--allow-existing", f"--python={require_python(version)}", folder],
        [*install, f"--requirements={version.lock}", f"--editable={ROOT}"],
    ):
        subprocess.run(command, check=True)
    return folder / "bin/python"
