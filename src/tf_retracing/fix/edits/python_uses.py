"""Refuses an edit that could go wrong where no comparison would show it.

While a function is traced on every call, its Python runs on every call, with real values. Afterwards it runs
once, with placeholders, and a log line, a file or a list would silently get those.
"""

from collections.abc import Collection

import libcst as cst

from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.safety.effects import is_marker
from tf_retracing.fix.safety.traced import Definition
from tf_retracing.fix.source import SourceFile
from tf_retracing.fix.source.file import code, find, last_name

_SEEING = ("print", "str", "repr", "format", "isinstance", "type", "hash", "open")
_STORING = ("append", "extend", "insert", "add", "update", "setdefault", "put", "write", "writerow")
_LOGGING = ("debug", "info", "warning", "error", "log")


def derived_names(file: SourceFile, definition: Definition, names: Collection[str]) -> set[str]:
    """Those names, and the local variables that are computed from them."""
    derived = set(names)
    flows: list[tuple[cst.CSTNode, cst.CSTNode]] = []
    for node in find(definition.body, cst.CSTNode):
        match node:
            case cst.Assign(targets=targets, value=value):
                flows += [(each.target, value) for each in targets]
            case cst.AugAssign() | cst.AnnAssign() | cst.NamedExpr() if node.value:
                flows.append((node.target, node.value))
            case cst.For() | cst.CompFor():
                flows.append((node.target, node.iter))
    while True:
        targets_reached = [target for target, value in flows if mentions(file, value, derived)]
        found = {name.value for target in targets_reached for name in _plain_targets(target)}
        if found <= derived:
            return derived
        derived |= found


def mentions(file: SourceFile, node: cst.CSTNode, names: Collection[str]) -> bool:
    return any(name.value in names for name in file.variables(node))


def refuse_python_uses(
    file: SourceFile, definition: Definition, names: Collection[str], sizes: Collection[cst.CSTNode] = ()
) -> None:
    """Raises NoEditError if Python shows or keeps anything computed from those variables or expressions."""

    def has_size(node: cst.CSTNode) -> bool:
        return any(file.is_inside(size, node) for size in sizes)

    holders = [each.targets[0].target for each in find(definition.body, cst.Assign) if has_size(each.value)]
    derived = derived_names(
        file, definition, [*names, *(n.value for each in holders for n in _plain_targets(each))]
    )
    for node in find(definition.body, cst.CSTNode):
        values = _shown_or_kept(file, definition, node)
        is_message = values and any(isinstance(each, cst.Raise | cst.Assert) for each in file.ancestors(node))
        if not is_message and any(mentions(file, value, derived) or has_size(value) for value in values):
            raise NoEditError(f"In {_quoted(node)}, Python would see only a placeholder, and only once.")


def refuse_effects(file: SourceFile, definition: Definition) -> None:
    """Raises NoEditError if the function's Python logs or stores anything on each call."""
    for node in find(definition.body, cst.CSTNode):
        is_print = isinstance(node, cst.Call) and last_name(node.func) == "print"
        is_effect = isinstance(node, cst.Assign | cst.AugAssign) or isinstance(file.parents[node], cst.Expr)
        if (is_print or is_effect) and _shown_or_kept(file, definition, node):
            raise NoEditError(f"{_quoted(node)} would then run only once.")


def _quoted(node: cst.CSTNode) -> str:
    return f"`{code(node).strip().splitlines()[0]}`"


def _shown_or_kept(file: SourceFile, definition: Definition, node: cst.CSTNode) -> list[cst.CSTNode]:
    calls = (each for each in (node, *file.ancestors(node)) if isinstance(each, cst.Call))
    if isinstance(node, cst.BaseExpression) and any(is_marker(file, each) for each in calls):
        return []
    match node:
        case cst.FormattedString():
            return [node]
        case cst.BinaryOperation(left=cst.SimpleString(), operator=cst.Modulo()):
            return [node.right]
        case cst.Call(func=cst.Name(value=name)) if name in _SEEING:
            return list(node.args)
        case cst.Call(func=cst.Attribute(value=cst.SimpleString(), attr=cst.Name("format"))):
            return list(node.args)
        case cst.Call(func=cst.Attribute(value=holder)) if last_name(node.func) in _STORING + _LOGGING:
            is_statement = isinstance(file.parents[node], cst.Expr)
            is_operation = file.imported_name(node.func).startswith("tensorflow")
            if is_statement and not is_operation and _outlives_call(file, definition, holder):
                return list(node.args)
        case cst.Assign(targets=targets) if any(_is_kept(file, definition, each.target) for each in targets):
            return [node]
        case cst.AugAssign() if _is_kept(file, definition, node.target):
            return [node]
    return []


def _is_kept(file: SourceFile, definition: Definition, target: cst.BaseExpression) -> bool:
    if isinstance(target, cst.Name):
        shared = [item.name.value for item in find(definition.body, cst.NameItem)]  # By global or nonlocal.
        return target.value in shared
    is_part = isinstance(target, cst.Attribute | cst.Subscript)
    return is_part and _outlives_call(file, definition, target)


def _outlives_call(file: SourceFile, definition: Definition, holder: cst.CSTNode) -> bool:
    return any(
        not file.is_inside(binding, definition.body)
        for root in file.variables(holder)[:1]
        for binding in file.bindings(root.value, root)
    )


def _plain_targets(target: cst.CSTNode) -> list[cst.Name]:
    if isinstance(target, cst.Tuple | cst.List):
        return [name for each in target.elements for name in _plain_targets(each.value)]
    return [target] if isinstance(target, cst.Name) else []
