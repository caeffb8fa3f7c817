"""Finds the calls of a traced function, and the expression that each gives for an argument."""

import builtins
import contextlib
import itertools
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
    """Yield each call that made a problem's function trace, with the draft of its file."""
    names = {problem.function.name.rpartition(".")[2]}
    with contextlib.suppress(NoEditError):
        names.add(find_wrapper(proposal, problem.function).assigned_name or "")
    seen: set[cst.Call] = set()
    for site in problem.sites:
        draft = proposal.draft(site.file)
        calls = draft.file.calls_on_line(site.line)
        found = [call for call in calls if last_name(call.func) in names]
        # A recording names only the line, so a call under another name is found by elimination.
        found = found or [call for call in calls if _could_be(draft.file, call, problem.function)][:1]
        if not found:
            raise NoEditError(f"Line {site.line} doesn't call the function directly.")
        yield from ((draft, call) for call in found if call not in seen)
        seen.update(found)


def convert_argument(draft: Draft, call: cst.Call, function: Function, path: str, template: str) -> None:
    """Wrap an argument in a template with `{it}` for it, even if it is in `*args` or `**kwargs`."""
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
    """Return a template for each `*args` or `**kwargs` of a call that may hold an argument.

    Each template builds a new container, and works whether or not the argument is in it.
    """
    if not path.isidentifier():
        return {}
    by_name = f'{{name: {converted} if name == "{path}" else value for name, value in {{it}}.items()}}'
    found: dict[cst.CSTNode, str] = {given.value: by_name for given in call.args if given.star == "**"}
    starred = [(index, given) for index, given in enumerate(call.args) if given.star == "*"]
    if len(starred) == 1 and path in function.positional:
        [(start, argument)] = starred
        if (place := function.positional.index(path) - start) >= 0:
            item = f"{converted} if place == {place} else value"
            found[argument.value] = f"[{item} for place, value in enumerate({{it}})]"
    return found


def argument_at(call: cst.Call, function: Function, path: str) -> cst.BaseExpression:
    """Return the expression that a call gives for an argument. Raises NoEditError if it isn't written out.

    A path such as `options['rate']` leads into a dict, a list or a tuple that is written in the call.
    """
    name = _STEP.split(path)[0]
    steps = _STEP.findall(path)
    # After a `*args`, the source no longer shows the positions.
    unnamed = (argument for argument in call.args if argument.keyword is None)
    positional = list(itertools.takewhile(lambda argument: not argument.star, unnamed))
    index = None
    if name in function.positional:
        index = function.positional.index(name)
    elif name == function.varargs and steps:
        index = len(function.positional) + int(steps.pop(0)[1:-1])
    node: cst.BaseExpression | None = None
    if named := keyword_argument(call, name):
        node = named.value
    elif index is not None and index < len(positional):
        node = positional[index].value
    for step in steps:
        node = node and _item(node, step)
    if node is None:
        raise NoEditError(f"The call doesn't write out {path}.")
    return node


def _could_be(file: SourceFile, call: cst.Call, function: Function) -> bool:
    """Return whether a call might be a call of the function, going by its callee and its arguments."""
    callee = call.func
    if isinstance(callee, cst.Name | cst.Attribute):
        is_builtin = hasattr(builtins, code(callee)) and not file.bindings(code(callee), callee)
        is_list_method = last_name(callee) in ("append", "extend", "numpy", "format")
        if is_builtin or is_list_method or file.imported_name(callee).startswith(_OTHER_PACKAGES):
            return False
    required = len([name for name in function.positional if name not in dict(function.defaults)])
    return bool(call.args) and (len(call.args) >= required or any(given.star for given in call.args))


def _item(node: cst.BaseExpression, step: str) -> cst.BaseExpression | None:
    """Return the item of a literal that one step of a path names, such as `[0]` or `['rate']`."""
    key = step[1:].removesuffix("]")
    match node:
        case cst.Dict(elements=elements):
            items = (item for item in elements if isinstance(item, cst.DictElement))
            return next((item.value for item in items if code(item.key).strip("'\"") == key.strip("'")), None)
        case cst.List(elements=elements) | cst.Tuple(elements=elements) if key.isdigit():
            is_plain = all(isinstance(element, cst.Element) for element in elements)
            return elements[int(key)].value if is_plain and int(key) < len(elements) else None
        case cst.Call() if named := keyword_argument(node, key.strip("'")):
            return named.value
    return None
