"""Measures how long `fix` takes for one finding, against the program's own run."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tf_retracing.bench.measure.runtime import cpu_name
from tools.figures import write_figures
from tools.paths import DOCS, FIX_COSTS

_TESTS = Path("tests/explain/programs")
PROGRAMS = {
    "Shapes": DOCS / "examples/average.py",
    "A Python number": _TESTS / "house_prices.py",
    "predict in a loop": _TESTS / "cartpole_rollout.py",
    "Training with dropout": _TESTS / "sonnet_trainer.py",
    "A loaded model, with an unsafe edit": _TESTS / "menu_matcher.py",
    "A dropped side effect, with a rejected edit": Path("tests/fix/traps/helper_effect.py"),
}


class Cost(NamedTuple):
    """The wall-clock time and the CPU time of one command."""

    seconds: float
    cpu_seconds: float


def measure_fix(rounds: int) -> None:
    """Time `fix` on every program, and store the figures."""
    rows = [_measure(name, path.resolve(), rounds) for name, path in PROGRAMS.items()]
    found = {"rounds": rounds, "tensorflow": _tensorflow_version(), "cpu": cpu_name(), "programs": rows}
    write_figures(FIX_COSTS, found)


def _tensorflow_version() -> str:
    code = "import tensorflow; print(tensorflow.__version__)"
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.strip()


def _measure(name: str, program: Path, rounds: int) -> dict[str, object]:
    """Time a program with and without `fix`. The two alternate, so that each ratio is of adjacent runs."""
    with tempfile.TemporaryDirectory() as folder:
        fix = ["-m", "tf_retracing", "fix", "--json", "outcome.json"]
        pairs = [(_cost([program], folder), _cost([*fix, program], folder)) for _ in range(rounds)]
        runs = json.loads(Path(folder, "outcome.json").read_bytes())["runs"]
    row = {
        "name": name,
        "runs": runs,
        "seconds": statistics.median(own.seconds for own, _ in pairs),
        "ratio": statistics.median(fixing.seconds / own.seconds for own, fixing in pairs),
        "cpu_ratio": statistics.median(fixing.cpu_seconds / own.cpu_seconds for own, fixing in pairs),
    }
    print(row, file=sys.stderr)
    return row


def _cost(arguments: list[str | Path], folder: str) -> Cost:
    start, cpu = time.perf_counter(), _children_s_cpu()
    subprocess.run(
        [sys.executable, *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True
    )
    return Cost(time.perf_counter() - start, _children_s_cpu() - cpu)


def _children_s_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
