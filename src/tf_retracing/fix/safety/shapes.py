"""What a graph for many shapes takes for granted."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import libcst as cst

from tf_retracing.fix.safety.effects import TRACING
from tf_retracing.fix.safety.traced import Piece, TracedSource, quoted, root_of
from tf_retracing.fix.source import Proposal
from tf_retracing.fix.source.file import code, find, last_name
from tf_retracing.recording.calls import Probed

_NEED_SIZES = ("get_shape", "int_shape", "unstack", "len")
_READ_INSIDE = ("len", "int_shape", "ndim")  # TensorFlow reads these for its caller, so no probe sees them.


def shape_assumptions(probes: Sequence[Probed]) -> tuple[str, ...]:
    """From tracing the edited function with other shapes."""
    if not probes:
        return ("It can be traced for any shape, which couldn't be tried.",)
    limits = [limit for probe in probes for limit in probe.limits]
    reads = [site for limit in limits for site in limit.read_at if not _is_marker(site.text)]
    sentences = [
        f"`{site.text}` ({Path(site.file).name}) does no harm when it finds None in place of a size."
        for site in reads
    ]
    return tuple(dict.fromkeys([*sentences, *(f"{each.subject}." for each in limits if not each.read_at)]))


def unseen_size_assumptions(source: TracedSource, proposal: Proposal) -> Iterator[str]:
    """Tracing with other shapes shows only the code that ran, and not the graphs that call this one."""
    for piece in [*source.pieces, *_traced_callers(source)]:
        for node in piece.nodes(cst.BaseExpression):
            is_unseen = not piece.names or piece.is_conditional(node) or last_name(node) in _READ_INSIDE
            if is_unseen and _reads_size(piece, node) and not proposal.accounts_for(piece.file, node):
                yield f"{quoted(piece.file, piece.file.parents[node])} never needs a size that varies."


def _is_marker(line: str) -> bool:
    return line.startswith("print(") and bool(TRACING.search(line))


def _reads_size(piece: Piece, node: cst.CSTNode) -> bool:
    parent = piece.file.parents[node]
    is_called = isinstance(parent, cst.Call) and parent.func is node
    if any(isinstance(each, cst.Raise) for each in piece.file.ancestors(node)):
        return False
    if is_called and isinstance(parent, cst.Call) and last_name(node) == "len":
        return bool(parent.args) and _may_be_tensor(piece, parent.args[0].value)
    if isinstance(node, cst.Attribute) and node.attr.value in ("shape", "ndim"):
        return not is_called and not piece.file.imported_name(root_of(node))
    return is_called and last_name(node) in _NEED_SIZES


def _may_be_tensor(piece: Piece, node: cst.CSTNode) -> bool:
    held = piece.holds(node)
    return not code(node).endswith(".shape") if held is None else held.is_tensor


def _traced_callers(source: TracedSource) -> Iterator[Piece]:
    """They would get results of unknown size from it."""
    own = source.pieces[0].node if source.pieces else None
    if not isinstance(own, cst.FunctionDef):
        return
    mapped = {last_name(call.args[0].value) for _, call in source.nodes(cst.Call) if _traces_argument(call)}
    for file, node in source.nodes(cst.FunctionDef):
        is_decorated = any(
            name.value == "function" for each in node.decorators for name in find(each, cst.Name)
        )
        calls = (each.func for each in find(node.body, cst.Call) if last_name(each.func) == own.name.value)
        calls_it = any(not code(each).endswith("tape.gradient") for each in calls)
        is_new = all(node is not piece.node for piece in source.pieces)
        if (is_decorated or node.name.value in ("call", *mapped)) and calls_it and is_new:
            yield Piece(file, node, {})


def _traces_argument(call: cst.Call) -> bool:
    return bool(call.args) and last_name(call.func) in ("map", "function")
