"""Finds the local variables that are computed from some of a function's parameters."""

from collections.abc import Collection

import libcst as cst

from tf_retracing.fix.source.file import Definition, SourceFile, code, find


def derived_names(file: SourceFile, definition: Definition, names: Collection[str]) -> set[str]:
    """Return the names, with every local variable that is computed from them."""
    derived = set(names)
    flows: list[tuple[cst.CSTNode, cst.CSTNode]] = []
    for node in find(definition.body, cst.CSTNode):
        match node:
            case cst.Assign(targets=targets, value=value):
                flows += [(assigned.target, value) for assigned in targets]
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
    """Return whether some code uses a variable of one of these names."""
    return any(name.value in names for name in file.variables(node))


def as_path(node: cst.CSTNode) -> str:
    """Return an expression as a recording names an argument, such as `batch['ids']`."""
    return code(node).replace('"', "'")


def _plain_targets(target: cst.CSTNode) -> list[cst.Name]:
    if isinstance(target, cst.Tuple | cst.List):
        return [name for element in target.elements for name in _plain_targets(element.value)]
    return [target] if isinstance(target, cst.Name) else []
