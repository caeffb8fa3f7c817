"""Names files, lines and functions as the user knows them."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tf_retracing.recording import Build, Origin, Site


def short_path(file: str, directory: Path) -> str:
    """Return a file's path relative to `directory` if it is inside it, or the name of a notebook's cell."""
    if ".ipynb, cell " in file:
        return file.strip("<>")
    if cell := _notebook_cell(file):
        return cell
    path = Path(file)
    return str(path.relative_to(directory)) if path.is_relative_to(directory) else file


def place(site: Site, directory: Path) -> str:
    """Return a line's place as "file:line"."""
    return f"{short_path(site.file, directory)}:{site.line}"


def with_place(name: str, site: Site | None, directory: Path) -> str:
    """Return "file:line: name", or the name alone if its line is unknown."""
    return f"{place(site, directory)}: {name}" if site else name


def leading_build(builds: Sequence[Build]) -> Build:
    """Return the build that a finding is named after.

    It is the first build on the most common line. A model's own function is preferred to its datasets.
    """
    leading = [build for build in builds if build.function.origin is not Origin.DATASET] or builds
    site = Counter(build.site for build in leading).most_common(1)[0][0]
    return next(build for build in leading if build.site == site)


def function_name(build: Build) -> str:
    """Return the traced function's name, or for an internal function, what the user called."""
    if build.function.source is None and build.model_call:
        return build.model_call.name
    if build.function.source is None and build.function.origin is Origin.DATASET:
        return "tf.data pipeline"
    return build.function.name


def _notebook_cell(file: str) -> str | None:
    """Return the name of the IPython cell behind a temporary file's name, if there is one."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    name_of = getattr(getattr(shell, "compile", None), "format_code_name", None)
    return " ".join(name_of(file) or ()) if name_of else None
