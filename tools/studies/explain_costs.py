"""Measures `explain` itself: the accuracy of its estimates, its start-up, and its growth on long runs."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import tf_retracing
from tf_retracing.bench.catalog import CaseInfo, all_cases
from tf_retracing.bench.measure.passes import Subject, set_up
from tf_retracing.bench.measure.sampling import Sampler, SamplerEntry
from tf_retracing.bench.measure.side import Side, SideSetup
from tf_retracing.bench.metrics import Metric
from tf_retracing.explain import rule
from tf_retracing.recorder import recording_environment
from tools.figures import write_figures
from tools.paths import EXPLAIN_COSTS
from tools.workers import in_new_process

_COMMAND = [sys.executable, "-m", "tf_retracing"]
_SCALES = ((100, 1_000), (10_000, 10_000), (100, 1_000_000))  # Traces, and calls.
# TensorFlow's own search of a function's graphs would dominate if one function had them all.
_GROWS = """
import sys, psutil, tensorflow as tf
traces, calls = map(int, sys.argv[1:])
functions = [tf.function(lambda n: tf.zeros([]) + n, autograph=False) for _ in range(traces // 100)]
for call in range(calls):
    functions[call // 100 % len(functions)](call % 100)
print(psutil.Process().memory_info().rss)
"""


def measure_explain(rounds: int) -> None:
    """Take all three measurements, and store the figures."""
    with tempfile.TemporaryDirectory() as name, Side(SideSetup()) as side:
        folder = Path(name)
        outcome = {
            "rounds": rounds,
            "estimates": [row for case in all_cases().values() if (row := _estimate(side, case, rounds))],
            **_start_up(folder),
            "growth": [_growth(folder, traces, calls) for traces, calls in _SCALES],
            "runtime": side.describe(),
        }
    write_figures(EXPLAIN_COSTS, outcome)


def _estimate(side: Side, case: CaseInfo, rounds: int) -> dict[str, object] | None:
    """Return the waste that `explain` estimates for a case's bad variant, and what the fix really saves.

    Return None if the bad variant raises or wastes nothing.
    """
    enough_for_a_finding = max(case.default_size, rule.FEW)
    size = min(size for size in case.sizes if size >= enough_for_a_finding)
    bad = Subject(case, case.first_bad.name, size)
    estimates = []
    for _ in range(0 if case.first_bad.raises else rounds):
        findings = in_new_process(partial(_findings, bad))
        if not (estimate := sum(finding.seconds for finding in findings)):
            return None
        estimates.append(estimate)
    if not estimates:
        return None
    entries = [
        SamplerEntry(side, case.name, variant.name, size) for variant in (case.first_bad, case.recommended)
    ]
    sampler = Sampler()
    sampler.time(entries, rounds, steady=False)
    slow, quick = (sampler.cells(entry)[Metric.COLD].samples for entry in entries)
    savings = [before - after for before, after in zip(slow, quick, strict=True)]
    return {
        "case": case.name,
        "estimate": statistics.median(estimates),
        "is_lower_bound": any(finding.is_lower_bound for finding in findings),
        "saving": statistics.median(savings),
    }


def _findings(subject: Subject) -> list[tf_retracing.Finding]:
    _, variant, inputs = set_up(subject)
    with tf_retracing.record() as report:
        variant.prepare(inputs)()
    return report.findings


def _start_up(folder: Path) -> dict[str, float]:
    """Return the seconds that recording adds to the start of a program, and of each Python child."""
    (script := folder / "imports.py").write_text("import tensorflow")
    idle = [sys.executable, "-c", "pass"]
    plain, explained = (
        partial(_seconds, [*start, script]) for start in ([sys.executable], [*_COMMAND, "explain"])
    )
    child = partial(_seconds, idle, recording_environment(folder))
    return {
        "start_up_seconds": _extra(explained, plain, pairs=9),
        "child_seconds": _extra(child, partial(_seconds, idle), pairs=51),
    }


def _extra(slower: Callable[[], float], plain: Callable[[], float], pairs: int) -> float:
    return statistics.median(slower() - plain() for _ in range(pairs))


def _seconds(command: Sequence[str | Path], environment: dict[str, str] | None = None) -> float:
    start = time.perf_counter()
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def _growth(folder: Path, traces: int, calls: int) -> dict[str, float]:
    """Return the memory, disk space and reporting time that so many traces and calls cost."""
    (script := folder / "grows.py").write_text(_GROWS)
    saved = folder / f"{traces}-{calls}"
    program = [str(script), str(traces), str(calls)]
    runs = [  # Neither is timed, so they share the cores.
        subprocess.Popen([*start, *program], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        for start in ([sys.executable], [*_COMMAND, "explain", "--save", str(saved)])
    ]
    plain, recorded = (int(run.communicate()[0]) for run in runs)
    return {
        "traces": traces,
        "calls": calls,
        "program_bytes": plain,
        "extra_bytes": recorded - plain,
        "disk_bytes": sum(path.stat().st_size for path in saved.iterdir()),
        "report_seconds": _seconds([*_COMMAND, "report", saved]),
    }
