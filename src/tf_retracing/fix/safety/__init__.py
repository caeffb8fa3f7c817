"""Finds what an edit takes for granted about inputs that were never run. Each assumption is a sentence.

An edit is safe only if it has no assumption. Each check here accepts what `understood.py` lists, and turns
everything else into an assumption.
"""

import re
from collections.abc import Callable, Iterable, Iterator

import libcst as cst

from tf_retracing.fix.safety import understood
from tf_retracing.fix.safety.calling_path import calling_path_assumptions, is_called_by_name, uses_of_wrapper
from tf_retracing.fix.safety.program import Program
from tf_retracing.fix.safety.traced_code import TraceChecker, marker_pattern
from tf_retracing.fix.source.file import last_name

__all__ = [
    "Program",
    "calling_path_assumptions",
    "condensed",
    "marker_pattern",
    "sharing_assumptions",
    "uses_of_wrapper",
]

_MOST_OF_A_KIND = 2  # A large program has dozens of callers, which would bury the other assumptions.
_PLACE = re.compile(r"(?<=\()[^()]+:\d+(?=\))")  # As `Program.quoted` writes it, such as "(train.py:12)".


def sharing_assumptions(
    program: Program, wrapper: cst.BaseExpression, is_dynamic_size: Callable[[cst.CSTNode], bool] | None
) -> list[str]:
    """Return the assumptions of an edit that makes more calls of a `tf.function` share one graph.

    `is_dynamic_size` is None unless the edit lets sizes become unknown. It then says whether the edit has
    rewritten a node to use `tf.shape`.
    """
    traced = TraceChecker(program, is_dynamic_size)
    traced.check_wrapper(wrapper)
    uses = uses_of_wrapper(program, wrapper)
    found = list(calling_path_assumptions(program, uses))
    decorated = program.file_of(wrapper).decorated_by(wrapper)
    if not uses or (decorated and not is_called_by_name(program, decorated)):
        found.append("No caller catches this function's errors, or calls it inside another tf.function.")
    return [*traced.assumptions(), *condensed(found), *condensed(_hidden_changes(program))]


def condensed(assumptions: Iterable[str]) -> list[str]:
    """Return the first few assumptions of one kind, and one more that names the places of the rest."""
    distinct = list(dict.fromkeys(assumptions))
    places = dict.fromkeys(_PLACE.findall(" ".join(distinct[_MOST_OF_A_KIND:])))
    rest = [f"The same holds at {', '.join(places)}."] if places else []
    return distinct[:_MOST_OF_A_KIND] + rest


def _hidden_changes(program: Program) -> Iterator[str]:
    """Yield an assumption for each way in which the program could bypass the other checks."""
    for name in program.unreadable:
        yield f"An unreadable file ({name}:1) neither calls this function nor changes what it reads."
    for node in program.nodes(cst.CSTNode):
        if _is_hidden_change(program, node):
            line = program.quoted(program.file_of(node).statement_of(node))
            yield f"{line} neither calls this function nor changes what it reads."


def _is_hidden_change(program: Program, node: cst.CSTNode) -> bool:
    """Return whether a node is reflection, a special method, a patch to a library or a global switch."""
    match node:
        case cst.ImportStar():
            return True
        case cst.FunctionDef(name=cst.Name(method)) if method.startswith("__") and method.endswith("__"):
            return method not in understood.SPECIAL_METHODS
        case cst.Attribute(value=cst.Call(func=cst.Name("super")), attr=cst.Name("__init__")):
            return False
        case cst.Attribute(attr=cst.Name(member)) if member.startswith("__"):
            return member not in understood.SPECIAL_ATTRIBUTES
        case cst.Attribute() if program.file_of(node).is_written(node):
            return bool(program.library_name(node))  # It patches a library.
        case cst.Name() | cst.Attribute() if program.file_of(node).is_read(node):
            name = program.library_name(node)
            is_switch = understood.ANY_SWITCH.match(name) and last_name(node) not in understood.SWITCHES
            is_reflection = understood.REFLECTION.match(name)
            return bool(is_switch or is_reflection) and not _is_only_compared(program, node)
    return False


def _is_only_compared(program: Program, name: cst.CSTNode) -> bool:
    """Return whether a name is a `getattr` whose result is only compared, as in the helper for one batch."""
    call = program.call_of(name) if program.library_name(name) == "builtins.getattr" else None
    if call and (outer := program.call_taking(call)):
        return _is_only_compared(program, outer.func)
    return bool(call and isinstance(program.parent(call), cst.Comparison | cst.ComparisonTarget))
