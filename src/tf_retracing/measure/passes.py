"""The two measurements of a variant. Each must be the first thing that its process does."""

import gc
import statistics
import time
from typing import Any

import psutil

from tf_retracing.case import Case, Pass, Variant
from tf_retracing.catalog import CaseInfo
from tf_retracing.measure.runtime import import_tensorflow, start_tensorflow

# A single pass of a millisecond is mostly timer and scheduler noise.
MIN_STEADY_SECONDS = 0.03


class Skipped(Exception):
    """The variant can't exist on this TensorFlow."""


def count_pass(info: CaseInfo, name: str, size: int) -> dict[str, Any]:
    """Run a cold pass under the recorder: its exact counts, and whether its output is right."""
    from tf_retracing.recorder import count_work

    case, variant, inputs = _set_up(info, name, size)
    with count_work() as counts:
        output = variant.prepare(inputs)()
    return {
        "correct": case.is_right(output, size),
        "should_be_correct": variant.correct,
        "declared_counts": variant.expected_counts(size),
        "traces": counts.traces,
        "xla_compiles": counts.xla_compiles,
        "warnings": counts.warnings,
        "warning_messages": list(counts.warning_messages),
    }


def time_passes(info: CaseInfo, name: str, size: int, *, steady: bool = True) -> dict[str, float]:
    """Take one sample of cold time, memory growth and steady time, with no instrumentation."""
    _, variant, inputs = _set_up(info, name, size)
    resident_before = _resident_bytes()
    started = time.perf_counter()
    run = variant.prepare(inputs)
    run()
    sample = {"cold_s": time.perf_counter() - started}
    sample["memory_bytes"] = _resident_bytes() - resident_before
    if steady:
        run()  # The cold pass was the first warm-up.
        sample["steady_s"] = _median_seconds(run)
    return sample


def _set_up(info: CaseInfo, name: str, size: int) -> tuple[Case, Variant, Any]:
    import_tensorflow()
    case = info.load()
    variant = case.variants[name]
    if variant.skip:
        raise Skipped(variant.skip)
    start_tensorflow(xla="jit_compile=True" in info.path.read_text(encoding="utf-8"))
    return case, variant, case.inputs(size)


def _resident_bytes() -> int:
    gc.collect()
    return psutil.Process().memory_info().rss


def _median_seconds(run: Pass) -> float:
    seconds: list[float] = []
    while sum(seconds) < MIN_STEADY_SECONDS:
        started = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)
