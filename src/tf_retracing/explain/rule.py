"""Decide whether repeated builds are a fault.

docs/explain-reference.md states the rule. It rests on counts, so a verdict never depends on the machine.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tf_retracing.explain import noise
from tf_retracing.explain.builds import grouped
from tf_retracing.explain.causes import Cause
from tf_retracing.explain.changes import Variation
from tf_retracing.recording import Argument, Build

FEW = 5  # This many short-lived graphs are a finding.
MANY_GRAPHS = 10  # More graphs than this for one function are a finding, however well they are used.
FEW_SEEDED = 3  # So many are, if they repeat their random numbers. Two may be a last, smaller batch.
MANY_MODELS = 20
MANY_DTYPES = 4  # There are so few dtypes that FEW would hardly ever be reached.
REUSED = 10  # A graph or model that ran less often is short-lived.
AMORTISED = 100  # A model that ran this often has repaid its traces, even if it was then dropped.
BUCKET_RUNS = 3  # On average. Some buckets are rare.
CALLS_A_FOLD = 2  # One line may score both a fold's training rows and its held-out ones.
BYTES_A_SECOND = 50_000_000  # In the ranking, this much memory weighs as much as a second.
MANY_COPIES = 32  # A Python loop with fewer rounds is short.
MANY_OPERATIONS = 500  # A loop that made fewer is cheap, however long.
REPAYING_RUNS = 300  # An unrolled loop runs faster than a graph's own, which repays it after about this many.
LARGE_CONSTANT_BYTES = 10_000_000  # That one line copied into one graph.
BYTES_AN_OPERATION = 50_000  # A constant of this size takes about as long to build as an operation.
MAX_FLAG_COMBINATIONS = 4  # Two Boolean arguments. More than that is data, not settings.


@dataclass(frozen=True)
class Use:
    """How much a graph, a function or a model was used."""

    index: int
    runs: int
    last_run: int

    @staticmethod
    def of(builds: Sequence[Build]) -> "Use":
        traces = [build for build in builds if not build.xla_compiles] or builds
        return Use(traces[0].index, sum(each.runs for each in traces), max(each.last_run for each in traces))


def too_many_graphs(builds: Sequence[Build], changes: Sequence[Variation]) -> bool:
    """For the traces of one function, or its XLA compilations."""
    if any(change.cause == Cause.DTYPE and len(change.texts) >= MANY_DTYPES for change in changes):
        return True
    if len(builds) < FEW_SEEDED or _is_bucketed(builds, changes):
        return False
    if _have_own_variables(builds):
        return too_many_models([Use.of([build]) for build in builds])
    if _repeat_their_noise(builds):
        return True
    return any(
        len(group) > MANY_GRAPHS or _short_lived([Use.of([build]) for build in group]) >= FEW
        for group in _by_flags(builds)
    )


def too_many_hidden_shapes(compiles: Sequence[Build]) -> bool:
    """For XLA compilations on shapes that Python never sees, so that runs can't be matched to them."""
    runs = sum(build.runs for build in compiles)
    return len(compiles) > MANY_GRAPHS or (len(compiles) >= FEW and runs < REUSED * len(compiles))


def too_many_functions(functions: Sequence[Sequence[Build]]) -> bool:
    """For `tf.function` objects that wrap the same code, each given as its traces."""
    uses = [Use.of(traces) for traces in functions]
    firsts = [traces[0] for traces in functions]  # A function's later traces have another cause.
    if _have_own_variables(firsts):
        return too_many_models(uses)
    return len(uses) > MANY_GRAPHS or _short_lived(uses) >= FEW or _repeat_their_noise(firsts)


def too_many_models(uses: Sequence[Use]) -> bool:
    """For separate models, which can't share a graph as they stand and so are allowed more."""
    if len(uses) > MANY_MODELS:
        return True
    # Five models in turn are usually a five-fold cross-validation, so fewer runs excuse them.
    enough = REUSED if len(uses) <= FEW else AMORTISED
    return _short_lived(uses, enough) >= FEW


def too_many_additions(additions: Sequence[Sequence[Build]], alike: Sequence[Build]) -> bool:
    """For the traces of each addition to a library's object. `alike` has all of their code and line.

    An object that only swaps its model for another, as in a cross-validation, doesn't grow.
    """
    if len(additions) < FEW - 1:  # With what the object began with, that makes FEW.
        return False
    old = [trace for trace in alike if trace.variables and trace.index < additions[1][0].index]
    still_run = any(trace.last_run >= additions[-2][0].index for trace in old)
    return still_run or any(trace.variables < newest.variables for trace in old for newest in additions[-1])


def are_different_models(models: Sequence[Sequence[Build]]) -> bool:
    """Whether the models, each given as its traces, are many only because their architectures differ."""
    if not _have_own_variables([traces[0] for traces in models]):
        return False
    alike = grouped(models, lambda traces: traces[0].architecture)
    return len(alike) > 1 and not any(too_many_models(list(map(Use.of, group))) for group in alike)


def are_folds(fits: int, steps: int) -> bool:
    """Whether calls of fit are whole trainings, as opposed to the steps of an online loop."""
    return steps >= REUSED * fits or (fits <= MANY_MODELS and steps > fits)


def mostly_repeats(calls: Sequence[Argument | None], builds: Sequence[Build]) -> bool:
    """Whether half of the builds or more had arguments seen before, so that arguments can't be the cause."""
    return len(set(calls)) <= len(builds) / 2


def accounts_for_most(change: Variation, builds: Sequence[Build]) -> bool:
    """Whether one argument took enough values to explain over half of the builds."""
    return len(change.texts) > len(builds) / 2


def _repeat_their_noise(builds: Sequence[Build]) -> bool:
    """For the traces of one piece of code. Fewer than usual are a fault, as the results are spoilt."""
    return _short_lived([Use.of([build]) for build in noise.repeating(builds)]) >= FEW_SEEDED


def _short_lived(uses: Sequence[Use], enough: float = float("inf")) -> int:
    """How many ran seldom, or were never run again once the next was built."""
    if not uses:
        return 0
    successors = [use.index for use in uses[1:]]
    # The newest has no successor to outlive, so it is judged with the one before it.
    outlived = [use.last_run >= successor for use, successor in zip(uses, successors, strict=False)]
    outlived.append(bool(outlived and outlived[-1]))
    return sum(
        use.runs < REUSED or not (lasted or use.runs >= enough)
        for use, lasted in zip(uses, outlived, strict=True)
    )


def _have_own_variables(builds: Sequence[Build]) -> bool:
    """Whether each graph serves a different model, as opposed to one model or a growing collection."""
    sets = {build.variables for build in builds}
    graphs = Counter(variable for variables in sets for variable in variables)
    return len(sets) == len(builds) and all(
        any(graphs[each] == 1 for each in variables) for variables in sets
    )


def _is_bucketed(builds: Sequence[Build], changes: Sequence[Variation]) -> bool:
    """Whether only sizes vary, all of them powers of two, and the graphs are reused."""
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
    """A power of two, or an empty or unknown dimension."""
    return not size or size.bit_count() == 1


def _is_flag(change: Variation) -> bool:
    return all(node.type_name in ("bool", "NoneType") for node in change.nodes)


def _by_flags(builds: Sequence[Build]) -> list[Sequence[Build]]:
    """Each setting of a flag such as `training` deserves its own graphs."""
    groups: dict[object, list[Build]] = defaultdict(list)
    for build in builds:
        parameters = build.arguments.children if build.arguments else ()
        groups[tuple((name, node.text) for name, node in parameters if node.type_name == "bool")].append(
            build
        )
    return list(groups.values()) if len(groups) <= MAX_FLAG_COMBINATIONS else [builds]
