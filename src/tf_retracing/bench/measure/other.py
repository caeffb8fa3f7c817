"""Sets up the side that `run --compare-to` names: another environment's Python, or a commit."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tf_retracing.bench.catalog import CaseInfo, read_case
from tf_retracing.bench.commits import checkout_root, commit_of, export, listed, require_measurable
from tf_retracing.bench.measure.side import OWN_PACKAGES, ProjectTree, SideSetup
from tf_retracing.errors import UsageError

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_OLDEST_PYTHON = (3, 10)


@dataclass(frozen=True)
class OtherPython:
    """Another environment, which runs the same cases and project code as this one."""

    own_setup: SideSetup
    setup: SideSetup
    commit: str

    def copy_of(self, case: CaseInfo) -> CaseInfo:
        """Return the case itself, since both sides read the same file."""
        return case

    def lacks(self, case: CaseInfo) -> bool:
        """Return False, since both sides have every case."""
        return False

    def check_imports(self, case: CaseInfo, imported: Mapping[str, str]) -> list[str]:
        """Return no cautions, since both sides are meant to import the same project code."""
        return []


@dataclass(frozen=True)
class OtherCommit:
    """A commit, exported to a temporary folder, which runs in this environment."""

    own_setup: SideSetup
    setup: SideSetup
    commit: str
    project: ProjectTree
    new_cases: frozenset[Path]

    def copy_of(self, case: CaseInfo) -> CaseInfo:
        """Return the commit's version of a case, since the change under test may be in the case's file."""
        copy = read_case(self.project.moved(case.path), is_users=True)
        # A suite's case keeps its path, because the side finds it by name.
        return copy if case.is_users else replace(copy, path=case.path)

    def lacks(self, case: CaseInfo) -> bool:
        """Return whether the case's file is newer than the commit."""
        return case.path in self.new_cases

    def check_imports(self, case: CaseInfo, imported: Mapping[str, str]) -> list[str]:
        """Raise UsageError if both sides imported one copy of the project, which would hide any change.

        `imported` maps each module that the case imported to its file. Return a caution for each of those
        files that git ignores.
        """
        checkout = self.project.checkout
        files = {name: Path(file).resolve() for name, file in imported.items()}
        installed = {name: file for name, file in files.items() if self.project.moved(file) == file}
        # Unlike `git diff`, this doesn't refresh the index.
        changed = listed("diff-index", "--name-only", self.commit, folder=checkout)
        for name, file in installed.items():
            depth = name.count(".") + (2 if file.name == "__init__.py" else 1)
            for path in filter(Path.exists, map(checkout.joinpath, changed)):
                if path.parts[-depth:] == file.parts[-depth:] and _is_import_root(path.parents[depth - 1]):
                    raise UsageError(
                        f"Both sides import {name} from {file}, so neither runs {path}. "
                        f"Install the project as editable, or put {path.parents[depth - 1]} on PYTHONPATH."
                    )
        if files == installed and self.project.moved(case.path) == case.path:
            raise UsageError(
                f"{case.name} imports nothing from {checkout}, so both sides would run the same code."
            )
        return [
            f"Git ignores {file.relative_to(checkout)}, so both sides ran the working tree's."
            for name, file in sorted(files.items())
            if name not in installed and self.project.moved(file).resolve() == file
        ]


@contextlib.contextmanager
def other_side(
    name: str, cases: Sequence[CaseInfo], *, whole_machine: bool
) -> Iterator[OtherPython | OtherCommit]:
    """Yield the other side for a commit or a Python. A commit's copy is deleted afterwards."""
    checkout = checkout_root()
    root = checkout or Path.cwd().resolve()
    project = ProjectTree(
        root, root, _import_roots(root, [Path.cwd(), *(case.path.parent for case in cases)])
    )
    own_setup = SideSetup(project=project, is_whole_machine=whole_machine)
    commit = None if _is_program(Path(name)) and os.sep in name else commit_of(name)
    if commit is None:
        python = _python(name, is_in_a_checkout=checkout is not None)
        yield OtherPython(own_setup, replace(own_setup, python=python), commit_of("HEAD") or "")
        return
    with tempfile.TemporaryDirectory(prefix="tf-retracing-", ignore_cleanup_errors=True) as folder:
        project = replace(project, tree=Path(folder, root.name).resolve())
        export(commit, project.tree, root)
        new_cases = frozenset(case.path for case in cases if not project.moved(case.path).exists())
        _add_missing_files(project, new_cases)
        # Where the project is tf-retracing itself, the commit's side imports the commit's package.
        if OWN_PACKAGES["tf_retracing"].resolve() == root / "src/tf_retracing":
            require_measurable(commit)
        packages = {package: project.moved(path.resolve()) for package, path in OWN_PACKAGES.items()}
        if not all(path.is_dir() for path in packages.values()):
            packages = OWN_PACKAGES
        setup = replace(own_setup, project=project, packages=packages)
        yield OtherCommit(own_setup, setup, commit, project, new_cases)


def _add_missing_files(project: ProjectTree, new_cases: frozenset[Path]) -> None:
    """Add what git doesn't hold to the commit's copy: newer cases, and links to ignored files like data."""
    project.moved(Path.cwd().resolve()).mkdir(parents=True, exist_ok=True)
    for path in new_cases:
        project.moved(path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, project.moved(path))
    ignored = ("--others", "--ignored", "--exclude-standard", "--directory")
    for name in listed("ls-files", *ignored, folder=project.checkout):
        link = project.tree / name
        if link.parent.is_dir() and not os.path.lexists(link) and "__pycache__" not in name:
            link.symlink_to(project.checkout / name)


def _import_roots(checkout: Path, starts: Sequence[Path]) -> tuple[Path, ...]:
    """Return the import roots of the projects that contain `starts`: each folder, and its `src/`.

    They go first on `sys.path`, so that they win over any installed copy.
    """
    around = dict.fromkeys(
        folder for start in starts for folder in (start.resolve(), *start.resolve().parents)
    )
    projects = [
        folder
        for folder in around
        if folder == checkout
        or (checkout in folder.parents and any((folder / name).exists() for name in _PROJECT_FILES))
    ]
    return tuple(root for folder in projects for root in (folder, folder / "src") if _is_import_root(root))


def _is_import_root(folder: Path) -> bool:
    return not (folder / "__init__.py").exists()


def _is_program(path: Path) -> bool:
    return path.is_file() and os.access(path, os.X_OK)


def _python(name: str, *, is_in_a_checkout: bool) -> str:
    """Return the path of the Python that a name stands for. Raise UsageError if it is missing or too old."""
    on_path = shutil.which(name) if name.startswith("python") else None
    candidates = [Path(name), Path(name, "bin/python"), Path(on_path or name)]
    python = next((str(path.absolute()) for path in candidates if _is_program(path)), None)
    if python is None:
        why = (
            "a commit here (a shallow clone may lack it)"
            if is_in_a_checkout
            else "a commit (this is no git checkout)"
        )
        raise UsageError(f"--compare-to: {name!r} is neither a Python nor {why}.")
    question = f"import sys; print(sys.version_info >= {_OLDEST_PYTHON})"
    try:
        answer = subprocess.run(
            [python, "-c", question], stdin=subprocess.DEVNULL, capture_output=True
        ).stdout
    except OSError as error:
        raise UsageError(f"--compare-to: {name} can't be run: {error.strerror}.") from error
    if answer.split()[-1:] != [b"True"]:
        raise UsageError(
            f"--compare-to: {name} is not a Python {'.'.join(map(str, _OLDEST_PYTHON))} or newer."
        )
    return python
