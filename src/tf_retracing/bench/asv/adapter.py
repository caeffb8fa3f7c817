"""Turns cases into asv benchmark classes.

All are `track_` benchmarks. asv's `time_` would need its own cold pass for each of cold time, steady time
and memory, where one process can measure all three; and `peakmem_` can't tell one trace from twenty.
"""

import cProfile
import importlib.util
import json
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from tf_retracing.bench.asv import names, readings
from tf_retracing.bench.catalog import CaseInfo, VariantInfo, select_cases
from tf_retracing.bench.measure import runtime
from tf_retracing.bench.measure.passes import Skipped, Subject, set_up
from tf_retracing.bench.metrics import COUNTS, INSTRUCTIONS, SAMPLED, UNTIMED, Metric, Unit
from tf_retracing.case import Workload
from tf_retracing.versions import require_tensorflow

ROUNDS = 3
ROUNDS_VARIABLE = "TF_RETRACING_ROUNDS"  # Overrides ROUNDS. asv's `rounds` would also repeat the counts.
TIMEOUT_SECONDS = 4 * 3600  # One process may count the instructions of every case.
# asv doesn't tell a benchmark what else it will run. If this variable is set, it holds a JSON object that
# maps the name of each chosen benchmark to the indices of its chosen parameters, or to null for all of them.
SELECTION_VARIABLE = "TF_RETRACING_SELECTION"
_ASV_UNITS = {Unit.SECONDS: "seconds", Unit.BYTES: "bytes"}


def benchmarks_for(
    cases: Iterable[str | Path], workload: Workload, *, larger_sizes: bool, counts_instructions: bool
) -> dict[str, type]:
    """Return asv's benchmark classes by name. `tf_retracing.asv.benchmarks` explains the arguments."""
    require_tensorflow()
    if "run_server" in sys.argv:  # asv's fork server imports TensorFlow once, for all benchmarks.
        runtime.import_tensorflow()
    suite = _Suite(workload)
    for case in select_cases(cases):
        if workload == "small":
            suite.add_small(case, larger_sizes=larger_sizes, counts_instructions=counts_instructions)
        elif case.real:
            metrics = [*UNTIMED, *names.timed_metrics(case, "real", names.DEFAULT_SIZE)]
            suite.add(case, names.DEFAULT_SIZE, dict.fromkeys(metrics, case.variants), [case.real.size])
    return suite.classes


class _Suite:
    """The benchmark classes of some cases on one workload, and what each benchmark measures."""

    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self.classes: dict[str, type] = {}
        self._subjects: dict[tuple[str, Metric], list[Subject]] = {}  # By class name, in asv's order.

    def add_small(self, case: CaseInfo, *, larger_sizes: bool, counts_instructions: bool) -> None:
        """Add a class for the default size, and one each for the smaller and the larger sizes."""
        variants: dict[Metric, Sequence[VariantInfo]] = dict.fromkeys([*UNTIMED, *SAMPLED], case.variants)
        if counts_instructions:
            variants |= dict.fromkeys(INSTRUCTIONS, case.tracked_variants)
        self.add(case, names.DEFAULT_SIZE, variants, [case.default_size])
        sweeps = {names.SMALLER_SIZES: [size for size in case.sizes if size < case.default_size]}
        if larger_sizes:
            sweeps[names.LARGER_SIZES] = [size for size in case.sizes if size > case.default_size]
        swept = [*COUNTS, *names.timed_metrics(case, "small", names.SMALLER_SIZES)]
        for suffix in filter(sweeps.get, sweeps):
            self.add(case, suffix, dict.fromkeys(swept, case.swept_variants), sweeps[suffix])

    def add(
        self, case: CaseInfo, suffix: str, variants: Mapping[Metric, Sequence[VariantInfo]], sizes: list[int]
    ) -> None:
        """Add a class with a `track_` method for each metric, over that metric's variants and the sizes."""
        name, source = case.name + suffix, importlib.util.decode_source(case.path.read_bytes())
        if suffix:  # asv stores and tokenizes a copy of the source for each benchmark, at every start.
            source = f"# Other sizes of {case.name}, whose own benchmarks show {case.path.name}."
        members: dict[str, Any] = {
            "__module__": f"benchmarks.{names.MODULES[self._workload]}",
            "param_names": ["variant", "size"],
            "version": case.fingerprint,  # asv's default wouldn't notice a change in the case's module.
            "timeout": TIMEOUT_SECONDS,
            "setup_cache": staticmethod(_share_a_folder),
        }
        for metric, chosen in variants.items():
            params: list[list[Any]] = [[variant.name for variant in chosen], sizes]
            self._subjects[name, metric] = [
                Subject(case, variant, size, self._workload) for variant, size in product(*params)
            ]
            members[f"track_{metric}"] = track = self._tracker(name, case, metric)
            title = f"{name}: {metric.heading}" + (f". {case.summary}" if case.summary else "")
            vars(track).update(params=params, pretty_name=title, pretty_source=source)
        self.classes[name] = type(name, (), members)

    def _tracker(self, name: str, case: CaseInfo, metric: Metric) -> Callable[..., Any]:
        def track(benchmark: Any, variant: str, size: int) -> Any:
            subject = Subject(case, variant, size, self._workload)
            if profiler := _profiler():
                return _profile(subject, metric, profiler)
            if metric in INSTRUCTIONS:  # Valgrind starts slowly, so one start serves every chosen case.
                classes = self.classes if SELECTION_VARIABLE in os.environ else [name]
                chosen = [other for chosen_class in classes for other in self._chosen(chosen_class, metric)]
                return readings.instructions(subject, metric, siblings=chosen)
            siblings = self._chosen(name, metric)
            if metric in UNTIMED:
                return readings.count(subject, metric, siblings)
            return readings.sample(subject, metric, siblings, steady=(name, Metric.STEADY) in self._subjects)

        unit = _ASV_UNITS.get(metric.unit, str(metric))
        rounds = int(os.environ.get(ROUNDS_VARIABLE, ROUNDS)) if metric in SAMPLED else 1
        vars(track).update(unit=unit, rounds=rounds)
        track.__qualname__ = f"track_{metric}"  # asv would show the code inside `class <locals>`.
        return track

    def _chosen(self, name: str, metric: Metric) -> list[Subject]:
        """Return the subjects that asv will ask one benchmark for, or all of them if that isn't known."""
        subjects = self._subjects.get((name, metric), [])
        if SELECTION_VARIABLE not in os.environ:
            return subjects
        benchmark = f"{names.MODULES[self._workload]}.{name}.track_{metric}"
        indices = json.loads(os.environ[SELECTION_VARIABLE]).get(benchmark, [])
        return subjects if indices is None else [subjects[index] for index in indices]


def _share_a_folder() -> None:
    """Do nothing. asv runs all benchmarks with the same `setup_cache` in one folder, so they share files."""


vars(_share_a_folder)["pretty_source"] = ""  # Otherwise asv would show this function below the case's code.


def _profiler() -> cProfile.Profile | None:
    """Return the profiler if `asv profile` is calling. From Python 3.12, `sys.getprofile` doesn't find it."""
    callers = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(None))
    return next((caller for caller in callers if isinstance(caller, cProfile.Profile)), None)


def _profile(subject: Subject, metric: Metric, profiler: cProfile.Profile) -> None:
    """Run the pass that a metric is about in this process, and let the profiler see nothing else."""
    profiler.disable()
    try:
        _, variant, inputs = set_up(subject)
    except Skipped:
        return
    if variant.raises:
        return
    if metric in (Metric.STEADY, Metric.STEADY_INSTRUCTIONS):
        run = variant.prepare(inputs)
        run()
        profiler.runcall(run)
    else:
        profiler.runcall(lambda: variant.prepare(inputs)())
