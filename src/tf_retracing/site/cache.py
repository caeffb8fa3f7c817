"""Keeps the output of the programs that the site runs, until their code or the library changes."""

import hashlib
from collections.abc import Callable
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

import tf_retracing
from tf_retracing.files import write_atomically

CACHE = Path(".cache/site")


def cached(code: str, run: Callable[[], str]) -> str:
    path = CACHE / f"{hashlib.sha256((_environment() + code).encode()).hexdigest()[:24]}.txt"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        write_atomically(path, run())
    return path.read_text(encoding="utf-8")


@cache
def _environment() -> str:
    """All that an output depends on besides its own code."""
    package = Path(tf_retracing.__file__).parent
    patterns = ("case.py", "explain/*.py", "recorder/*.py", "site/notebooks.py")
    library = [
        path.read_text(encoding="utf-8") for pattern in patterns for path in sorted(package.glob(pattern))
    ]
    return "\n".join(library + sorted({f"{dist.name}=={dist.version}" for dist in distributions()}))
