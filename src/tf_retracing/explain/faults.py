"""Sort a recording's builds into faults, so that each build is blamed at most once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from tf_retracing.explain import rule
from tf_retracing.explain.causes import Cause
from tf_retracing.explain.changes import Variation, find_changes
from tf_retracing.recording import Argument, Build, Origin

Item = TypeVar("Item")


@dataclass
class Fault:
    """Repeated work with one cause."""

    cause: Cause
    culprits: list[Build]  # The builds that show the cause.
    needed: list[Build]  # Those of them that a healthy program would have made too.
    repeats: int  # How many models, functions, datasets or sets of arguments.
    changes: list[Variation] = field(default_factory=list)
    followers: list[Build] = field(default_factory=list)  # Builds that happened only because a culprit did.


def find_faults(builds: Sequence[Build], *, strict: bool = False) -> list[Fault]:
    """The faults in a recording. If `strict`, any repeat is one, however harmless."""
    finder = _Finder(builds, strict)
    # Broad causes go first: a rebuilt model also makes new functions and new datasets.
    for search in (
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
    return finder.faults


def count_retraces(builds: Sequence[Build]) -> int:
    """How many builds repeat earlier work, not counting those that follow from another."""
    seen: set[object] = set()
    retraces = 0
    for build in builds:
        if build.xla_compiles:
            retraces += not build.is_first
        elif _is_outermost(build):
            key = (build.site, _stage(build), build.function.definition)
            retraces += not build.is_first or key in seen
            seen.add(key)
        elif _is_nested_own(build):
            nested_key = (_root(build), build.function.definition)
            retraces += nested_key in seen
            seen.add(nested_key)
    return retraces


class _Finder:
    def __init__(self, builds: Sequence[Build], strict: bool) -> None:
        self.faults: list[Fault] = []
        self._builds, self._strict = builds, strict
        self._blamed: set[Build] = set()
        self._children: dict[Build | None, list[Build]] = defaultdict(list)
        for build in builds:
            self._children[build.parent].append(build)

    def accept(self, fault: Fault) -> None:
        if self._blamed.issuperset(fault.culprits):
            return
        self._blamed.update(fault.culprits)
        needed = set(fault.needed)
        pending = list(fault.culprits)
        while pending:
            parent = pending.pop()
            for child in self._children.get(parent, ()):
                # A graph's recompilations have a cause of their own.
                if child not in self._blamed and (child.is_first or not child.xla_compiles):
                    self._blamed.add(child)
                    fault.followers.append(child)
                    pending.append(child)
                    if parent in needed:
                        needed.add(child)
                        fault.needed.append(child)
        self.faults.append(fault)

    def new_models(self) -> Iterator[Fault]:
        models = _grouped(self._keras_traces(), _model)
        fresh = [traces for traces in models if any(_is_new_keras_function(trace) for trace in traces)]
        for group in _grouped(fresh, lambda traces: traces[0].site):
            if self._judge(len(group), rule.too_many_models([rule.Use.of(traces) for traces in group])):
                yield Fault(Cause.NEW_MODEL, _joined(group), list(group[0]), len(group))

    def recompiled_models(self) -> Iterator[Fault]:
        for traces in _grouped(self._keras_traces(), _model):
            firsts = _grouped(filter(_is_new_keras_function, traces), lambda trace: trace.function.name)
            most = max(firsts, key=len, default=[])
            if self._judge(len(most), len(most) >= rule.FEW):
                first_repeat = most[1]
                needed = [trace for trace in traces if trace.index < first_repeat.index]
                yield Fault(Cause.NEW_FUNCTION, traces, needed, len(most))

    def new_functions(self) -> Iterator[Fault]:
        others = (Origin.DATASET, Origin.KERAS)
        traces = [trace for trace in self._traces() if trace.function.origin not in others]
        yield from self._new_functions(traces)

    def new_datasets(self) -> Iterator[Fault]:
        datasets = [trace for trace in self._traces() if trace.function.origin is Origin.DATASET]
        for traces in _grouped(datasets, lambda trace: trace.site):
            stages = _grouped(traces, lambda trace: (_stage(trace), trace.function.definition))
            # Each model is entitled to its first dataset.
            needed = [each[0] for stage in stages for each in _grouped(stage, _model)]
            repeats = max(len(stage) - len(_grouped(stage, _model)) for stage in stages)
            if self._judge(repeats + 1, repeats >= rule.FEW):
                yield Fault(Cause.NEW_DATASET, traces, needed, max(map(len, stages)))

    def changing_arguments(self) -> Iterator[Fault]:
        yield from self._changing_arguments(self._traces())

    def nested_functions(self) -> Iterator[Fault]:
        """Functions that retrace many times within one trace of their caller."""
        nested = [build for build in self._builds if build not in self._blamed and _is_nested_own(build)]
        for traces in _grouped(nested, _root):
            yield from self._new_functions(traces)
            yield from self._changing_arguments(traces)

    def xla_shapes(self) -> Iterator[Fault]:
        compiles = [build for build in self._builds if build.xla_compiles and build not in self._blamed]
        for group in _grouped(compiles, lambda build: build.function):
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
        functions = [each for each in _grouped(traces, lambda trace: trace.function) if each[0].is_first]
        for group in _grouped(functions, lambda each: (each[0].site, each[0].function.definition)):
            if self._judge(len(group), rule.too_many_functions(group)):
                firsts = [traces[0] for traces in group]
                cause = Cause.NEW_MODEL if _serve_separate_models(firsts) else Cause.NEW_FUNCTION
                yield Fault(cause, _joined(group), list(group[0]), len(group))

    def _changing_arguments(self, traces: Sequence[Build]) -> Iterator[Fault]:
        for group in _grouped(traces, lambda trace: trace.function):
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
                # Shapes would have been relaxed, had nothing else changed.
                others = [change for change in changes if change.cause != Cause.SHAPE]
                changes = others if others and rule.accounts_for_most(others[0], group) else changes
            cause = Cause.VARIABLE if per_variable else changes[0].cause if changes else Cause.UNKNOWN
            yield Fault(cause, group, [trace for trace in group[:1] if trace.is_first], len(group), changes)

    def _judge(self, count: int, is_fault: bool) -> bool:
        return count > 1 if self._strict else is_fault

    def _traces(self) -> list[Build]:
        return [build for build in self._builds if _is_outermost(build) and build not in self._blamed]

    def _keras_traces(self) -> list[Build]:
        return [trace for trace in self._traces() if trace.model_call]


def calls_of(builds: Sequence[Build]) -> list[Argument]:
    """The arguments of some builds, after those of the build that came before them."""
    return [call for call in (builds[0].previous, *(build.arguments for build in builds)) if call is not None]


def _grouped(items: Iterable[Item], key: Callable[[Item], object]) -> list[list[Item]]:
    groups: dict[object, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _joined(groups: Iterable[Sequence[Build]]) -> list[Build]:
    return [build for group in groups for build in group]


def _model(build: Build) -> int | None:
    return build.model_call.model if build.model_call else None


def _stage(build: Build) -> object:
    return build.model_call.stage if build.model_call else None


def _root(build: Build) -> Build:
    while build.parent is not None:
        build = build.parent
    return build


def _is_outermost(build: Build) -> bool:
    return not build.xla_compiles and build.parent is None and not build.is_routine


def _is_nested_own(build: Build) -> bool:
    if build.xla_compiles or build.parent is None or build.is_routine:
        return False
    return build.function.origin is Origin.USER and not _root(build).is_routine


def _serve_separate_models(traces: Sequence[Build]) -> bool:
    function = traces[0].function
    is_model = function.wraps_model or function.origin is Origin.SAVED_MODEL
    return is_model and len({trace.variables for trace in traces}) > 1


def _is_new_keras_function(build: Build) -> bool:
    return build.is_first and build.function.origin is Origin.KERAS
