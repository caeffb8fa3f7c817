"""Keeps the output of the programs that the site runs, until their code or the library changes."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

import tf_retracing
from tf_retracing.bench.catalog import CASES_DIR
from tf_retracing.bench.measure.cores import CORES
from tf_retracing.errors import UsageError
from tf_retracing.files import write_atomically
from tools.workers import in_new_processes

CACHE = Path(".cache/site")


@dataclass(frozen=True)
class CachedRun:
    """A program that the site runs in a new process, and whose output is cached."""

    name: str
    code: str  # All that its output depends on, besides the library.
    run: Callable[[], str]  # It is sent to the new process, so it must be picklable.

    @property
    def path(self) -> Path:
        """Return the file that caches the output."""
        return CACHE / f"{hashlib.sha256((_environment() + self.code).encode()).hexdigest()[:24]}.txt"

    def output(self) -> str:
        """Return the program's output, running the program first if that isn't cached."""
        run_side_by_side([self])
        return self.path.read_text(encoding="utf-8")


def run_side_by_side(jobs: Iterable[CachedRun]) -> None:
    """Run the programs whose output isn't cached, as many at once as there are cores."""
    CACHE.mkdir(parents=True, exist_ok=True)
    missing = {job: job.run for job in jobs if not job.path.exists()}
    for job, outcome in in_new_processes(missing, at_once=CORES):
        if isinstance(outcome, Exception):
            raise UsageError(f"{job.name} failed: {outcome}")
        write_atomically(job.path, outcome)


@cache
def _environment() -> str:
    """Return the library's source and the installed versions, on which every output depends."""
    package, here = Path(tf_retracing.__file__).parent, Path(__file__).parent
    paths = [*package.rglob("*.py"), *CASES_DIR.glob("_*.py"), here / "running.py"]
    library = [path.read_text(encoding="utf-8") for path in sorted(paths)]
    return "\n".join(library + sorted({f"{dist.name}=={dist.version}" for dist in distributions()}))
