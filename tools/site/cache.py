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
class Job:
    """Something to run in a process of its own, which starts with TensorFlow already imported."""

    name: str
    code: str  # All that its output depends on, besides the library.
    run: Callable[[], str]  # Picklable.

    @property
    def path(self) -> Path:
        return CACHE / f"{hashlib.sha256((_environment() + self.code).encode()).hexdigest()[:24]}.txt"

    def output(self) -> str:
        run_side_by_side([self])
        return self.path.read_text(encoding="utf-8")


def run_side_by_side(jobs: Iterable[Job]) -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    for job, outcome in in_new_processes({j: j.run for j in jobs if not j.path.exists()}, at_once=CORES):
        if isinstance(outcome, Exception):
            raise UsageError(f"{job.name} failed: {outcome}")
        write_atomically(job.path, outcome)


@cache
def _environment() -> str:
    package, here = Path(tf_retracing.__file__).parent, Path(__file__).parent
    paths = [*package.rglob("*.py"), *CASES_DIR.glob("_*.py"), here / "running.py"]
    library = [path.read_text(encoding="utf-8") for path in sorted(paths)]
    return "\n".join(library + sorted({f"{dist.name}=={dist.version}" for dist in distributions()}))
