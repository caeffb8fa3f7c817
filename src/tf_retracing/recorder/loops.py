"""Decides which of a trace's Python loops made copies of the same operations."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from tf_retracing.recording import GRADIENTS, Author, Loop

# Smaller loops aren't worth examining. The rule for a finding asks for more.
_FEWEST_COPIES, _FEWEST_OPERATIONS = 16, 100


class CreatedOperation(NamedTuple):
    """One operation of a trace, with its inputs and the code that made it."""

    kind: str
    inputs: Sequence[Any]
    operation: Any
    graph: Any
    author: Author


class LoopExecution(NamedTuple):
    """One execution of a Python loop."""

    loop: Loop
    last_position: int  # The end of the loop in its frame's bytecode.
    bounds: list[int]  # The number of operations at the start of each iteration, and after the last.


def repeated_loops(executions: Sequence[LoopExecution], made: Sequence[CreatedOperation]) -> tuple[Loop, ...]:
    """Return the loops that made many copies. Among nested loops, choose the one with most iterations."""
    large = [run for run in executions if run.bounds[-1] - run.bounds[0] >= _FEWEST_OPERATIONS]
    if not large:
        return ()
    user_loops = [execution for execution in executions if execution.loop.library is None]
    found: list[tuple[Loop, int, int]] = []
    for execution in sorted(large, key=lambda execution: (-len(execution.bounds), execution.bounds[0])):
        start, end = execution.bounds[0], execution.bounds[-1]
        is_apart = not any(start < other_end and other_start < end for _, other_start, other_end in found)
        if is_apart and (copies := _copies(execution, user_loops, made)) >= _FEWEST_COPIES:
            found.append((execution.loop._replace(copies=copies, operations=end - start), start, end))
    return tuple(loop for loop, _, _ in found)


def _copies(
    execution: LoopExecution, user_loops: Sequence[LoopExecution], made: Sequence[CreatedOperation]
) -> int:
    """Count the copies of a loop's body: its alike iterations, times those of the user's nested loops."""
    bounds, sources = execution.bounds, _weight_sources(made, execution)
    alike = defaultdict(list)
    for start, end in pairwise(bounds):
        alike[_iteration_signature(made[start:end], sources)].append((start, end))
    # The first and last iterations often differ. A loop over different layers may have a few alike.
    commonest = max(alike.values(), key=lambda group: len(group) * (group[0][1] - group[0][0]))
    repeated = [group for group in alike.values() if len(group) > 1 and 8 * len(group) >= len(bounds)]
    operations = sum(end - start for group in repeated for start, end in group)
    # Weightless layers, such as Dropout, are alike even in a stack of different layers.
    layers = sum(len(group) == 1 and bool(weights) for (_, weights), group in alike.items())
    if 2 * operations < bounds[-1] - bounds[0] or layers > max(2, len(bounds) // 4):
        return 1
    start, end = commonest[-1]
    inside = [inner for inner in user_loops if start <= inner.bounds[0] and inner.bounds[-1] <= end]
    inner = max((_copies(inner, inside, made) for inner in inside), default=1)
    # If kinds of iteration alternate, as under sum() over a generator, only one kind is counted.
    return (len(commonest) if repeated[1:] else len(bounds) - 1) * inner


def _weight_sources(made: Sequence[CreatedOperation], execution: LoopExecution) -> set[int]:
    """Return the operations that stand for a weight, which tell iterations on different weights apart.

    These operations are the placeholders of variables and arguments, and the variable reads and gradients
    that were made before the loop.
    """
    earlier, gradients = made[: execution.bounds[0]], set[int]()
    for created in earlier:
        inputs = (id(getattr(tensor, "op", None)) for tensor in created.inputs)
        if created.author.role == GRADIENTS or not gradients.isdisjoint(inputs):
            gradients.add(id(created.operation))
    placeholders = {
        id(created.operation) for created in made[: execution.bounds[-1]] if created.kind == "Placeholder"
    }
    return (
        placeholders
        | gradients
        | {id(created.operation) for created in earlier if created.kind == "ReadVariableOp"}
    )


def _iteration_signature(
    operations: Sequence[CreatedOperation], sources: set[int]
) -> tuple[tuple[str, ...], frozenset[object]]:
    """Return a value that is equal for two iterations that do the same work with the same weights."""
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
