"""Decides which of a trace's Python loops made copies of the same operations."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from tf_retracing.recording import GRADIENTS, Author, Loop

# Smaller loops aren't worth examining. The rule for a finding asks for more.
_FEWEST_COPIES, _FEWEST_OPERATIONS = 16, 100


class Made(NamedTuple):
    """One operation, as it was made."""

    kind: str
    inputs: Sequence[Any]
    operation: Any
    graph: Any
    author: Author


class Rounds(NamedTuple):
    """One execution of a Python loop."""

    loop: Loop
    last_position: int  # In its frame's bytecode.
    bounds: list[int]  # How many operations there were as each round began, and after the last.


def repeated_loops(executions: Sequence[Rounds], made: Sequence[Made]) -> tuple[Loop, ...]:
    """Return the loops that made many copies. Of nested ones, it is the one that goes round most often."""
    large = [rounds for rounds in executions if rounds.bounds[-1] - rounds.bounds[0] >= _FEWEST_OPERATIONS]
    if not large:
        return ()
    own = [rounds for rounds in executions if rounds.loop.library is None]
    found: list[tuple[Loop, int, int]] = []
    for rounds in sorted(large, key=lambda rounds: (-len(rounds.bounds), rounds.bounds[0])):
        start, end = rounds.bounds[0], rounds.bounds[-1]
        is_apart = not any(start < other_end and other_start < end for _, other_start, other_end in found)
        if is_apart and (copies := _copies(rounds, own, made)) >= _FEWEST_COPIES:
            found.append((rounds.loop._replace(copies=copies, operations=end - start), start, end))
    return tuple(loop for loop, _, _ in found)


def _copies(rounds: Rounds, own: Sequence[Rounds], made: Sequence[Made]) -> int:
    """Count the copies of a loop's body: its alike rounds, multiplied by those of nested user loops."""
    sources = _weight_sources(made, rounds)
    alike = defaultdict(list)
    for start, end in pairwise(rounds.bounds):
        alike[_signature(made[start:end], sources)].append((start, end))
    # The first and last rounds often differ. A loop over different layers may have a few that are alike.
    commonest = max(alike.values(), key=lambda group: len(group) * (group[0][1] - group[0][0]))
    repeated = [group for group in alike.values() if len(group) > 1 and 8 * len(group) >= len(rounds.bounds)]
    operations = sum(end - start for group in repeated for start, end in group)
    # Weightless layers, such as Dropout, are alike even in a stack of different layers.
    layers = sum(len(group) == 1 and bool(weights) for (_, weights), group in alike.items())
    if 2 * operations < rounds.bounds[-1] - rounds.bounds[0] or layers > max(2, len(rounds.bounds) // 4):
        return 1
    start, end = commonest[-1]
    inside = [inner for inner in own if start <= inner.bounds[0] and inner.bounds[-1] <= end]
    inner = max((_copies(inner, inside, made) for inner in inside), default=1)
    # Where kinds of round take turns, as under sum() over a generator, the copies are those of one kind.
    return (len(commonest) if repeated[1:] else len(rounds.bounds) - 1) * inner


def _weight_sources(made: Sequence[Made], rounds: Rounds) -> set[int]:
    """Return the operations that stand for a weight, so that rounds on different weights can be told apart.

    They are the placeholders of variables and arguments, and what came before the loop from reading a
    variable or from its gradient.
    """
    earlier, gradients = made[: rounds.bounds[0]], set[int]()
    for one in earlier:
        inputs = (id(getattr(tensor, "op", None)) for tensor in one.inputs)
        if one.author.role == GRADIENTS or not gradients.isdisjoint(inputs):
            gradients.add(id(one.operation))
    placeholders = {id(one.operation) for one in made[: rounds.bounds[-1]] if one.kind == "Placeholder"}
    return placeholders | gradients | {id(one.operation) for one in earlier if one.kind == "ReadVariableOp"}


def _signature(operations: Sequence[Made], sources: set[int]) -> tuple[tuple[str, ...], frozenset[object]]:
    """Return what two rounds share if they do the same work with the same weights."""
    graph = operations[-1].graph if operations else None
    tensors = (tensor for made in operations for tensor in made.inputs)
    weights = frozenset(
        id(tensor)
        for tensor in tensors
        if type(tensor).__name__ == "EagerTensor" or (tensor.graph is graph and id(tensor.op) in sources)
    )
    shapes = (made.operation.outputs[0].shape for made in operations if made.kind == "Const")
    matrices = {tuple(shape) for shape in shapes if shape.rank > 1}  # Weights may also be NumPy arrays.
    return tuple(made.kind for made in operations if made.kind != "Placeholder"), weights | matrices
