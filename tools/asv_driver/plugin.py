"""Loaded by asv itself, through asv.conf.json, to find the Python that an environment needs.

Left alone, uv stops at an inactive pyenv shim, and asv reports a missing Python with a traceback.
"""

import os

from asv.plugins.uv import Uv
from asv.util import UserError

from tools.pythons import find_python


def setup() -> None:
    create = Uv._setup

    def create_with_its_python(environment: Uv) -> None:
        python = find_python(environment.python)
        if python is None:
            raise UserError(
                f"{environment.name} needs Python {environment.python}, which is not installed and could not "
                "be downloaded. Install it, or measure in this environment with: asv run --python=same"
            )
        os.environ["PATH"] = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
        create(environment)

    Uv._setup = create_with_its_python
