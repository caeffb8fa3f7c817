"""Finds what an edit takes for granted about inputs that were never run. Each assumption is a sentence.

An edit is safe only if it has no assumption. Each check here accepts what `understood.py` lists, and turns
everything else into an assumption.
"""

import re
from collections.abc import Callable, Iterator

import libcst as cst

from tf_retracing.fix.safety import understood
from tf_retracing.fix.safety.calling_path import calling_path_assumptions, is_called_by_name, uses_of_wrapper
from tf_retracing.fix.safety.program import Program
from tf_retracing.fix.safety.traced_code import TracedCode, marker_pattern
from tf_retracing.fix.source.file import last_name

__all__ = ["Program", "calling_path_assumptions", "marker_pattern", "sharing_assumptions", "uses_of_wrapper"]

_MOST_OF_A_KIND = 2  # A large program has dozens of callers, which would bury the other assumptions.
# Through these, a program can reach an object without naming it, so that the source no longer shows its uses.
_REFLECTION = re.compile(
    r"builtins\.(getattr|setattr|delattr|vars|globals|locals|exec|eval|__import__)$"
    r"|(importlib|inspect|gc|runpy|mock|unittest\.mock|__main__|sys\.modules|sys\._getframe)\b"
)
_SWITCH = re.compile(r"(tensorflow|keras)\b.*\.(experimental_)?(set|enable|disable|run_functions)_\w+$")


def sharing_assumptions(
    program: Program, wrapper: cst.BaseExpression, is_read_late: Callable[[cst.CSTNode], bool] | None
) -> list[str]:
    """Return the assumptions of an edit that makes more calls of a `tf.function` share one graph.

    `is_read_late` is as for `TracedCode`.
    """
    traced = TracedCode(program, is_read_late)
    traced.check_wrapper(wrapper)
    uses = uses_of_wrapper(program, wrapper)
    found = list(calling_path_assumptions(program, uses))
    decorated = (
        program.function_around(wrapper) if isinstance(program.parent(wrapper), cst.Decorator) else None
    )
    if not uses or (isinstance(decorated, cst.FunctionDef) and not is_called_by_name(program, decorated)):
        found.append("No caller of this function catches its errors or traces it.")
    return [
        *traced.assumptions(),
        *found[:_MOST_OF_A_KIND],
        *list(_hidden_changes(program))[:_MOST_OF_A_KIND],
    ]


def _hidden_changes(program: Program) -> Iterator[str]:
    """Yield an assumption for each way in which the program could get round the other checks."""
    for name in program.unreadable:
        yield f"{name}, which couldn't be read, neither calls this function nor changes what it reads."
    for node in program.nodes(cst.CSTNode):
        if _is_hidden_change(program, node):
            line = program.quoted(program.file_of(node).statement_of(node))
            yield f"{line} neither calls this function nor changes what it reads."


def _is_hidden_change(program: Program, node: cst.CSTNode) -> bool:
    match node:
        case cst.ImportStar():
            return True
        case cst.FunctionDef(name=cst.Name(method)) if method.startswith("__") and method.endswith("__"):
            return method not in understood.SPECIAL_METHODS
        case cst.Attribute(value=cst.Call(func=cst.Name("super"))):
            return False
        case cst.Attribute(attr=cst.Name(member)) if member.startswith("__"):
            return member not in ("__name__", "__version__", "__file__")
        case cst.Attribute() if program.file_of(node).is_written(node):
            return bool(program.library_name(node))  # It patches a library.
        case cst.Name() | cst.Attribute() if program.file_of(node).is_read(node):
            name = program.library_name(node)
            is_switch = _SWITCH.match(name) and last_name(node) not in understood.SWITCHES
            return bool(is_switch or _REFLECTION.match(name))
    return False
