"""Finds the calls of a traced function, and the expression that each gives for an argument."""

import builtins
import contextlib
import re
from collections.abc import Iterator

import libcst as cst

from tf_retracing.explain.problem import Problem
from tf_retracing.fix.edits.wrappers import find_wrapper
from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.source import Draft, Proposal, SourceFile
from tf_retracing.fix.source.file import code, keyword_argument, last_name
from tf_retracing.recording import Function

_STEP = re.compile(r"\[[^\]]*\]|\.\w+")
_OTHER_PACKAGES = ("tensorflow", "numpy", "math", "keras")


def calls_of(proposal: Proposal, problem: Problem) -> Iterator[tuple[Draft, cst.Call]]:
    names = {problem.function.name.rpartition(".")[2]}
    with contextlib.suppress(NoEditError):
        names.add(find_wrapper(proposal, problem.function).assigned_name or "")
    seen: set[cst.Call] = set()
    for site in problem.sites:
        draft = proposal.draft(site.file)
        calls = draft.file.calls_on_line(site.line)
        found = [call for call in calls if last_name(call.func) in names]
        # A recording names only the line, so a function under another name is known by elimination.
        found = found or [call for call in calls if _could_be(draft.file, call, problem.function)][:1]
        if not found:
            raise NoEditError(f"Line {site.line} doesn't call it directly.")
        yield from ((draft, call) for call in found if call not in seen)
        seen.update(found)


def convert_argument(draft: Draft, call: cst.Call, function: Function, path: str, template: str) -> None:
    """The template has `{it}` for the argument, which the call may leave to `*args` or `**kwargs`."""
    try:
        draft.wrap(argument_at(call, function, path), template)
    except NoEditError:
        spread = _spread_conversions(call, function, path, template.format(it="value"))
        if not spread:
            raise
        for node, conversion in spread.items():
            draft.wrap(node, conversion)


def _spread_conversions(
    call: cst.Call, function: Function, path: str, converted: str
) -> dict[cst.CSTNode, str]:
    """Each leaves its container alone, and works whether or not that holds the argument."""
    if not path.isidentifier():
        return {}
    by_name = f'{{name: {converted} if name == "{path}" else value for name, value in {{it}}.items()}}'
    found: dict[cst.CSTNode, str] = {each.value: by_name for each in call.args if each.star == "**"}
    starred = [(index, each) for index, each in enumerate(call.args) if each.star == "*"]
    if len(starred) == 1 and path in function.positional:
        [(start, argument)] = starred
        if (place := function.positional.index(path) - start) >= 0:
            found[argument.value] = (
                f"[{converted} if place == {place} else value for place, value in enumerate({{it}})]"
            )
    return found


def argument_at(call: cst.Call, function: Function, path: str) -> cst.BaseExpression:
    """The path may lead into a dict, a list or a tuple that is written out in the call."""
    name = _STEP.split(path)[0]
    steps = _STEP.findall(path)
    positional = [each for each in call.args if each.keyword is None]
    index = None
    if name in function.positional:
        index = function.positional.index(name)
    elif name == function.varargs and steps:
        index = len(function.positional) + int(steps.pop(0)[1:-1])
    node: cst.BaseExpression | None = None
    if named := keyword_argument(call, name):
        node = named.value
    elif (
        index is not None
        and index < len(positional)
        and not any(each.star for each in positional[: index + 1])
    ):
        node = positional[index].value
    for step in steps:
        node = node and _item(node, step)
    if node is None:
        raise NoEditError(f"The call doesn't write out {path}.")
    return node


def _could_be(file: SourceFile, call: cst.Call, function: Function) -> bool:
    callee = call.func
    if isinstance(callee, cst.Name | cst.Attribute):
        is_builtin = hasattr(builtins, code(callee)) and not file.bindings(code(callee), callee)
        is_list_method = last_name(callee) in ("append", "extend", "numpy", "format")
        if is_builtin or is_list_method or file.imported_name(callee).startswith(_OTHER_PACKAGES):
            return False
    required = len([name for name in function.positional if name not in dict(function.defaults)])
    return bool(call.args) and (len(call.args) >= required or any(each.star for each in call.args))


def _item(node: cst.BaseExpression, step: str) -> cst.BaseExpression | None:
    key = step[1:].removesuffix("]")
    match node:
        case cst.Dict(elements=elements):
            items = (each for each in elements if isinstance(each, cst.DictElement))
            return next((each.value for each in items if code(each.key).strip("'\"") == key.strip("'")), None)
        case cst.List(elements=elements) | cst.Tuple(elements=elements) if key.isdigit():
            is_plain = all(isinstance(each, cst.Element) for each in elements)
            return elements[int(key)].value if is_plain and int(key) < len(elements) else None
        case cst.Call() if named := keyword_argument(node, key.strip("'")):
            return named.value
    return None
