"""Sorts a process's builds into faults, so that each build is blamed at most once."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tf_retracing.explain import rule
from tf_retracing.explain.builds import (
    calls_of,
    feeds,
    grouped,
    is_nested_own,
    is_outermost,
    joined,
    method_of,
    model_of,
    root_of,
    stage_of,
)
from tf_retracing.explain.causes import Cause, Excuse
from tf_retracing.explain.changes import Variation, find_changes
from tf_retracing.recording import Addition, Build, Origin


@dataclass
class Fault:
    """Repeated work with one cause."""

    cause: Cause
    culprits: list[Build]  # The builds that show the cause.
    needed: list[Build]  # The builds that a healthy program would have made too.
    repeats: int  # How many models, functions, datasets or sets of arguments there were.
    changes: list[Variation] = field(default_factory=list)
    followers: list[Build] = field(default_factory=list)  # Builds that happened only because a culprit did.
    excuse: Excuse | None = None  # Why the work can't be avoided, if it can't.
    addition: Addition | None = None  # The call that keeps adding variables to a library's object, if any.

    @property
    def builds(self) -> list[Build]:
        """Return every build that the fault accounts for."""
        return self.culprits + self.followers

    @property
    def wasted(self) -> list[Build]:
        """Return the builds that a healthy program wouldn't have made."""
        needed = set(self.needed)
        return [build for build in self.builds if build not in needed]


class FoundFaults(NamedTuple):
    """The faults of one process, and the repeated work that has an excuse."""

    faults: list[Fault]
    excused: list[Fault]  # These get a note. Their builds may still be blamed for another fault.


def judge_builds(builds: Sequence[Build], *, strict: bool = False) -> FoundFaults:
    """Find the faults in one process. If `strict`, every repeat is a fault, however harmless."""
    finder = _FaultFinder(builds, strict)
    # Broad causes go first: a rebuilt model also makes new functions and new datasets.
    for search in (
        finder.additions,
        finder.new_models,
        finder.recompiled_models,
        finder.new_functions,
        finder.new_datasets,
        finder.changing_arguments,
        finder.nested_functions,
        finder.xla_shapes,
    ):
        for fault in list(search()):
            finder.accept(fault)
    return FoundFaults(finder.faults, finder.excused)


class _FaultFinder:
    """Has one search for each cause. A search sees only the builds that no earlier fault was blamed for."""

    def __init__(self, builds: Sequence[Build], strict: bool) -> None:
        self.faults: list[Fault] = []
        self.excused: list[Fault] = []
        self._builds, self._strict = builds, strict
        self._blamed: set[Build] = set()
        self._children: dict[Build | None, list[Build]] = defaultdict(list)
        for build in builds:
            self._children[build.parent].append(build)

    def accept(self, fault: Fault) -> None:
        """Keep a fault, and blame it for its culprits and for the builds nested in them."""
        if self._blamed.issuperset(fault.culprits):
            return
        if fault.excuse and not self._strict:
            self.excused.append(fault)
            return
        self._blamed.update(fault.culprits)
        needed = set(fault.needed)
        pending = list(fault.culprits)
        while pending:
            parent = pending.pop()
            for child in self._children.get(parent, ()):
                # XLA's further compilations of a graph are left for `xla_shapes` to find.
                if child not in self._blamed and (child.is_first or not child.xla_compiles):
                    self._blamed.add(child)
                    fault.followers.append(child)
                    pending.append(child)
                    if parent in needed:
                        needed.add(child)
                        fault.needed.append(child)
        self.faults.append(fault)

    def additions(self) -> Iterator[Fault]:
        """Find tracing that grows as one line keeps adding variables to a library's object."""
        traces = self._traces()
        added = [(trace.addition, trace) for trace in traces if trace.addition]
        for pairs in grouped(added, lambda pair: (pair[0].site, pair[0].owner)):
            # Code that traces many times for one addition has another cause, so it is left out.
            batches = grouped(
                (trace for _, trace in pairs), lambda trace: (trace.addition, trace.function.definition)
            )
            culprits = joined(batch for batch in batches if len(batch) < rule.FEW)
            additions = grouped(culprits, lambda trace: trace.addition)
            code = {(trace.site, trace.function.definition) for trace in culprits}
            alike = [trace for trace in traces if (trace.site, trace.function.definition) in code]
            if rule.too_many_additions(additions, alike):
                cause = Cause.NEW_FUNCTION if additions[-1][0].is_first else Cause.VARIABLE
                excuse = _excuse_if_different(additions)
                yield Fault(cause, culprits, [], len(additions), excuse=excuse, addition=pairs[0][0])

    def new_models(self) -> Iterator[Fault]:
        """Find lines that use one new Keras model after another."""
        models = grouped(self._keras_traces(), model_of)
        fresh = [traces for traces in models if any(_is_new_keras_function(trace) for trace in traces)]
        for group in grouped(fresh, lambda traces: traces[0].site):
            if self._is_fault(len(group), rule.too_many_models([rule.Usage.of(traces) for traces in group])):
                steps = [list(filter(_is_keras_function, traces)) for traces in group]
                excuse = _excuse_if_different(steps)
                yield Fault(Cause.NEW_MODEL, joined(group), list(group[0]), len(group), excuse=excuse)

    def recompiled_models(self) -> Iterator[Fault]:
        """Find Keras models whose functions are made again and again, as compile() does."""
        for traces in grouped(self._keras_traces(), model_of):
            firsts = grouped(filter(_is_new_keras_function, traces), lambda trace: trace.function.name)
            most = max(firsts, key=len, default=[])
            if self._is_fault(len(most), len(most) >= rule.FEW):
                first_repeat = most[1]
                needed = [trace for trace in traces if trace.index < first_repeat.index]
                yield Fault(Cause.NEW_FUNCTION, traces, needed, len(most))

    def new_functions(self) -> Iterator[Fault]:
        """Find code that is wrapped in one new `tf.function` after another."""
        others = (Origin.DATASET, Origin.KERAS)
        traces = [trace for trace in self._traces() if trace.function.origin not in others]
        yield from self._new_functions(traces)

    def new_datasets(self) -> Iterator[Fault]:
        """Find tf.data pipelines that are built again and again. Lines that feed one another are merged."""
        pipelines: list[Fault] = []
        for line in self._new_datasets_by_line():
            linked = [other for other in pipelines if _are_one_pipeline(other, line)]
            pipelines = [other for other in pipelines if other not in linked] + [_merged([*linked, line])]
        yield from pipelines

    def _new_datasets_by_line(self) -> Iterator[Fault]:
        datasets = [trace for trace in self._traces() if trace.function.origin is Origin.DATASET]
        folds = self._folds(datasets)
        for traces in grouped(datasets, lambda trace: trace.site):
            stages = grouped(traces, lambda trace: (stage_of(trace), trace.function.definition))
            # Each model needs its first dataset.
            needed = [own_traces[0] for stage in stages for own_traces in grouped(stage, model_of)]
            repeats = max(len(stage) - len(grouped(stage, model_of)) for stage in stages)
            if self._is_fault(repeats + 1, repeats >= rule.FEW):
                calls = _calls_by_model(traces)
                are_folds = all(calls[model] <= rule.CALLS_A_FOLD * folds[model] for model in calls)
                excuse = Excuse.FOLDS if are_folds else None
                yield Fault(Cause.NEW_DATASET, traces, needed, max(map(len, stages)), excuse=excuse)

    def changing_arguments(self) -> Iterator[Fault]:
        """Find functions that retrace because their arguments change."""
        yield from self._changing_arguments(self._traces())

    def nested_functions(self) -> Iterator[Fault]:
        """Find functions that retrace many times within one trace of their caller."""
        nested = [build for build in self._builds if build not in self._blamed and is_nested_own(build)]
        for traces in grouped(nested, root_of):
            for search in (self._new_functions, self._changing_arguments):
                for fault in search(traces):
                    is_handful = fault.repeats <= rule.MANY_GRAPHS
                    yield replace(fault, excuse=Excuse.NESTED_ONCE) if is_handful else fault

    def xla_shapes(self) -> Iterator[Fault]:
        """Find graphs that XLA compiles again and again."""
        compiles = [build for build in self._builds if build.xla_compiles and build not in self._blamed]
        for group in grouped(compiles, lambda build: build.function):
            if all(build.is_first for build in group):
                continue
            changes = [change for change in find_changes(calls_of(group)) if change.cause == Cause.SHAPE]
            visible = bool(changes) and not rule.mostly_repeats([build.arguments for build in group], group)
            if self._strict or (
                rule.too_many_graphs(group, changes) if visible else rule.too_many_hidden_shapes(group)
            ):
                needed = [build for build in group[:1] if build.is_first]
                yield Fault(Cause.XLA_SHAPE, group, needed, len(group), changes if visible else [])

    def _new_functions(self, traces: Sequence[Build]) -> Iterator[Fault]:
        by_function = grouped(traces, lambda trace: trace.function)
        functions = [own_traces for own_traces in by_function if own_traces[0].is_first]
        for group in grouped(functions, lambda traces: (traces[0].site, traces[0].function.definition)):
            if self._is_fault(len(group), rule.too_many_functions(group)):
                firsts = [traces[0] for traces in group]
                cause = Cause.NEW_MODEL if _serve_separate_models(firsts) else Cause.NEW_FUNCTION
                yield Fault(
                    cause, joined(group), list(group[0]), len(group), excuse=_excuse_if_different(group)
                )

    def _changing_arguments(self, traces: Sequence[Build]) -> Iterator[Fault]:
        for group in grouped(traces, lambda trace: trace.function):
            if group[-1].is_first:
                continue
            calls = calls_of(group)
            changes = find_changes(calls)
            per_variable = group[0].function.origin is Origin.OPTIMIZER
            is_fault = len(group) >= rule.FEW if per_variable else rule.too_many_graphs(group, changes)
            if not (self._strict or is_fault):
                continue
            if per_variable:  # The gradient's shape and the key change only because the variable does.
                changes = [change for change in changes if change.cause == Cause.VARIABLE]
            elif rule.mostly_repeats(calls, group):
                changes = []
            elif group[0].function.reduce_retracing:
                # reduce_retracing copes with shapes, so another change is the likelier cause.
                others = [change for change in changes if change.cause != Cause.SHAPE]
                changes = others if others and rule.accounts_for_most(others[0], group) else changes
            leading_cause = changes[0].cause if changes else Cause.UNKNOWN
            cause = Cause.VARIABLE if per_variable else leading_cause
            needed = [trace for trace in group[:1] if trace.is_first]
            excuse = None if per_variable else _excuse_if_different([[trace] for trace in group])
            yield Fault(cause, group, needed, len(group), changes, excuse=excuse)

    def _folds(self, datasets: Sequence[Build]) -> Counter[int | None]:
        """Count each model's calls of fit, for the models where those calls were whole trainings."""
        steps: Counter[int | None] = Counter()
        for build in self._builds:
            if is_outermost(build) and _is_keras_function(build) and method_of(build) == "fit":
                steps[model_of(build)] += build.runs
        fits = _calls_by_model([trace for trace in datasets if method_of(trace) == "fit"])
        return Counter({model: count for model, count in fits.items() if rule.are_folds(count, steps[model])})

    def _is_fault(self, count: int, breaks_rule: bool) -> bool:
        return count > 1 if self._strict else breaks_rule

    def _traces(self) -> list[Build]:
        """Return the outermost traces that no fault has been blamed for yet."""
        return [build for build in self._builds if is_outermost(build) and build not in self._blamed]

    def _keras_traces(self) -> list[Build]:
        return [trace for trace in self._traces() if trace.model_call]


def _serve_separate_models(traces: Sequence[Build]) -> bool:
    function = traces[0].function
    is_model = function.wraps_model or function.origin is Origin.SAVED_MODEL
    return is_model and len({trace.variables for trace in traces}) > 1


def _excuse_if_different(models: Sequence[Sequence[Build]]) -> Excuse | None:
    return Excuse.ARCHITECTURES if rule.are_different_models(models) else None


def _are_one_pipeline(first: Fault, second: Fault) -> bool:
    return first.excuse == second.excuse and (
        feeds(first.culprits, second.culprits) or feeds(second.culprits, first.culprits)
    )


def _merged(faults: Sequence[Fault]) -> Fault:
    return replace(
        faults[0],
        culprits=sorted(joined(fault.culprits for fault in faults), key=lambda build: build.index),
        needed=joined(fault.needed for fault in faults),
        repeats=max(fault.repeats for fault in faults),
    )


def _calls_by_model(datasets: Sequence[Build]) -> dict[int | None, int]:
    """Count each model's calls from its pipeline traces. A call traces each stage's function once."""
    return {
        model_of(traces[0]): max(
            Counter((stage_of(trace), trace.function.definition) for trace in traces).values()
        )
        for traces in grouped(datasets, model_of)
    }


def _is_keras_function(build: Build) -> bool:
    return build.function.origin is Origin.KERAS


def _is_new_keras_function(build: Build) -> bool:
    return build.is_first and _is_keras_function(build)
