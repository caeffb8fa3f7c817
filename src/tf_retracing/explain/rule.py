"""Decides whether repeated builds are a fault. A build is one trace, or the XLA compilations of one call.

docs/explain-reference.md states the rule. The rule uses counts and not times, so it gives the same answer
on every machine. A graph is short-lived if it ran seldom, or never ran again once the next graph was built.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tf_retracing.explain import noise
from tf_retracing.explain.builds import grouped
from tf_retracing.explain.causes import Cause
from tf_retracing.explain.changes import Variation
from tf_retracing.recording import Argument, Build

FEW = 5  # This many short-lived graphs are a finding.
MANY_GRAPHS = 10  # More graphs than this for one function are a finding, however well they are used.
# This many short-lived graphs are a finding if they repeat their random numbers. Two are allowed, since the
# second may be for a smaller last batch.
FEW_SEEDED = 3
MANY_MODELS = 20  # More models than this are a finding, however well they are used.
MANY_DTYPES = 4  # This many dtypes of one argument are a finding. FEW would hardly ever be reached.
REUSED = 10  # A graph or model that ran fewer times than this is short-lived.
AMORTISED = 100  # A model that ran this often has repaid its traces, even if it was then dropped.
# Sizes that are all powers of two count as deliberate buckets if their graphs average this many runs. It is
# an average because some buckets are rare.
BUCKET_RUNS = 3
# A cross-validation may call evaluate or predict this many times for each fit, since one line may score both
# a fold's training rows and its held-out ones.
CALLS_A_FOLD = 2
BYTES_A_SECOND = 50_000_000  # In the ranking, this much memory weighs as much as a second.
MANY_COPIES = 32  # An unrolled loop with fewer iterations than this is no finding.
MANY_OPERATIONS = 500  # An unrolled loop that made fewer operations than this is no finding either.
REPAYING_RUNS = 300  # An unrolled loop runs faster, which repays its tracing after about this many runs.
LARGE_CONSTANT_BYTES = 10_000_000  # A line that copies this much into one graph is a finding.
BYTES_AN_OPERATION = 50_000  # A constant of this size takes about as long to build as an operation.
MAX_FLAG_COMBINATIONS = 4  # Two Boolean arguments give this many. With more, the flags count as data.


@dataclass(frozen=True)
class Usage:
    """How much a graph, a function or a model was used."""

    index: int  # The index of its first build.
    runs: int
    last_run: int  # The index of the newest build when it last ran.

    @staticmethod
    def of(builds: Sequence[Build]) -> "Usage":
        """Return the combined usage of some builds."""
        traces = [build for build in builds if not build.xla_compiles] or builds
        return Usage(
            traces[0].index, sum(trace.runs for trace in traces), max(trace.last_run for trace in traces)
        )


def too_many_graphs(builds: Sequence[Build], changes: Sequence[Variation]) -> bool:
    """Return whether one function's traces, or its XLA compilations, are a fault."""
    if any(change.cause == Cause.DTYPE and len(change.texts) >= MANY_DTYPES for change in changes):
        return True
    if len(builds) < FEW_SEEDED or _is_bucketed(builds, changes):
        return False
    if _have_own_variables(builds):
        return too_many_models([Usage.of([build]) for build in builds])
    if _repeat_their_noise(builds):
        return True
    return any(
        len(group) > MANY_GRAPHS or _short_lived([Usage.of([build]) for build in group]) >= FEW
        for group in _by_flags(builds)
    )


def too_many_hidden_shapes(compiles: Sequence[Build]) -> bool:
    """Return whether XLA compilations for shapes that Python never sees are a fault.

    A run can't be matched to one of these compilations, so their average number of runs is judged.
    """
    runs = sum(build.runs for build in compiles)
    return len(compiles) > MANY_GRAPHS or (len(compiles) >= FEW and runs < REUSED * len(compiles))


def too_many_functions(functions: Sequence[Sequence[Build]]) -> bool:
    """Return whether `tf.function` objects for the same code, each given as its traces, are a fault."""
    usages = [Usage.of(traces) for traces in functions]
    firsts = [traces[0] for traces in functions]  # A function's later traces have another cause.
    if _have_own_variables(firsts):
        return too_many_models(usages)
    return len(usages) > MANY_GRAPHS or _short_lived(usages) >= FEW or _repeat_their_noise(firsts)


def too_many_models(usages: Sequence[Usage]) -> bool:
    """Return whether separate models are a fault.

    Separate models can't share a graph without being rewritten, so the limit is higher than for graphs.
    """
    if len(usages) > MANY_MODELS:
        return True
    # Five models in turn are usually a five-fold cross-validation, so each needs fewer runs to be excused.
    enough = REUSED if len(usages) <= FEW else AMORTISED
    return _short_lived(usages, enough) >= FEW


def too_many_additions(additions: Sequence[Sequence[Build]], alike: Sequence[Build]) -> bool:
    """Return whether it is a fault that one line keeps adding variables to a library's object.

    Each item of `additions` holds the traces that one addition caused, as when a new policy is added.
    `alike` has every trace of the same code from the same lines. An object that only swaps its model for
    another, as in a cross-validation, doesn't grow and is no fault.
    """
    if len(additions) < FEW - 1:  # The variables that the object began with count as one set.
        return False
    old = [trace for trace in alike if trace.variables and trace.index < additions[1][0].index]
    still_run = any(trace.last_run >= additions[-2][0].index for trace in old)
    return still_run or any(trace.variables < newest.variables for trace in old for newest in additions[-1])


def are_different_models(models: Sequence[Sequence[Build]]) -> bool:
    """Return whether models, each given as its traces, are many only because their architectures differ."""
    if not _have_own_variables([traces[0] for traces in models]):
        return False
    alike = grouped(models, lambda traces: traces[0].architecture)
    return len(alike) > 1 and not any(too_many_models(list(map(Usage.of, group))) for group in alike)


def are_folds(fits: int, steps: int) -> bool:
    """Return whether calls of fit are whole trainings, as opposed to the steps of an online loop."""
    return steps >= REUSED * fits or (fits <= MANY_MODELS and steps > fits)


def mostly_repeats(calls: Sequence[Argument | None], builds: Sequence[Build]) -> bool:
    """Return whether at least half of the builds repeat earlier arguments.

    If they do, the arguments can't be the cause.
    """
    return len(set(calls)) <= len(builds) / 2


def accounts_for_most(change: Variation, builds: Sequence[Build]) -> bool:
    """Return whether one argument took enough values to explain over half of the builds."""
    return len(change.texts) > len(builds) / 2


def _repeat_their_noise(builds: Sequence[Build]) -> bool:
    """Return whether enough short-lived graphs of one piece of code repeat their random numbers.

    The limit is lower than usual, because the repeats spoil the results.
    """
    return _short_lived([Usage.of([build]) for build in noise.repeating(builds)]) >= FEW_SEEDED


def _short_lived(usages: Sequence[Usage], enough: float = float("inf")) -> int:
    """Count the graphs that ran seldom, or that never ran again once the next was built.

    A graph that ran `enough` times is never counted for the second reason.
    """
    if not usages:
        return 0
    successors = [usage.index for usage in usages[1:]]
    # The newest graph has no successor to outlive, so it is judged like the graph before it.
    outlived = [usage.last_run >= successor for usage, successor in zip(usages, successors, strict=False)]
    outlived.append(bool(outlived and outlived[-1]))
    return sum(
        usage.runs < REUSED or not (lasted or usage.runs >= enough)
        for usage, lasted in zip(usages, outlived, strict=True)
    )


def _have_own_variables(builds: Sequence[Build]) -> bool:
    """Return whether each graph serves a different model, and not one model or a growing collection."""
    sets = {build.variables for build in builds}
    graphs = Counter(variable for variables in sets for variable in variables)
    return len(sets) == len(builds) and all(
        any(graphs[variable] == 1 for variable in variables) for variables in sets
    )


def _is_bucketed(builds: Sequence[Build], changes: Sequence[Variation]) -> bool:
    """Return whether only sizes vary, all of them are powers of two, and the graphs are reused."""
    shapes = [change for change in changes if not _is_flag(change)]
    if not shapes or any(change.cause != Cause.SHAPE for change in shapes):
        return False
    for change in shapes:
        known = [node.shape for node in change.nodes if node.shape is not None]
        varying = [sizes for sizes in zip(*known, strict=False) if len(set(sizes)) > 1]
        if not varying or not all(_is_bucket_size(size) for sizes in varying for size in sizes):
            return False
    return sum(build.runs for build in builds) >= BUCKET_RUNS * len(builds)


def _is_bucket_size(size: int | None) -> bool:
    """Return whether the size is a power of two, zero or unknown."""
    return not size or size.bit_count() == 1


def _is_flag(change: Variation) -> bool:
    return all(node.type_name in ("bool", "NoneType") for node in change.nodes)


def _by_flags(builds: Sequence[Build]) -> Sequence[Sequence[Build]]:
    """Group the builds by their Boolean arguments, such as `training`. Each setting needs its own graph."""
    groups = grouped(builds, _flags_of)
    return groups if len(groups) <= MAX_FLAG_COMBINATIONS else [builds]


def _flags_of(build: Build) -> object:
    parameters = build.arguments.children if build.arguments else ()
    return tuple((name, node.text) for name, node in parameters if node.type_name == "bool")
