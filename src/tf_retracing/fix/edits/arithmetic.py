"""Keeps a function's arithmetic working once some of its Python numbers are tensors.

Python mixes integers and floats freely, and TensorFlow doesn't. The source shows no dtypes, so this guesses.
"""

from collections.abc import Collection

import libcst as cst

from tf_retracing.fix.edits.derived import derived_names, mentions
from tf_retracing.fix.source import Draft, SourceFile
from tf_retracing.fix.source.file import Definition, code, find

_KEEP_INTEGERS = (cst.Add, cst.Subtract, cst.Multiply, cst.FloorDivide, cst.Modulo)
_MAKE_FLOATS = (cst.Divide, cst.DivideAssign, cst.Power)
_ONLY_INTEGERS = (cst.FloorDivide, cst.Modulo, cst.FloorDivideAssign, cst.ModuloAssign)
_MATH = ("sqrt", "exp", "log", "sin", "cos", "tanh")
_PLACES_OF_INTEGERS = (cst.Element, cst.Index, cst.Slice)  # In a shape or a subscript.


class Integers:
    """The expressions in a function that will be integer tensors."""

    def __init__(
        self,
        file: SourceFile,
        definition: Definition,
        nodes: Collection[cst.CSTNode],
        names: Collection[str],
    ) -> None:
        self._file, self._nodes, self._names = file, nodes, set(names)
        self._variables = set(file.variables(definition.body))
        for assignment in find(definition.body, cst.Assign):
            for target, value in _pairs(assignment):
                if self.holds(value):
                    self._names.add(code(target))

    def holds(self, node: cst.CSTNode) -> bool:
        match node:
            case cst.Name() | cst.Attribute() | cst.Subscript() if (
                code(node).replace('"', "'").strip("()") in self._names
            ):
                return not isinstance(node, cst.Name) or node in self._variables
            case cst.BinaryOperation(operator=operator) if isinstance(operator, _KEEP_INTEGERS):
                sides = (node.left, node.right)
                return any(map(self.holds, sides)) and all(
                    self.holds(each) or self._is_fixed(each) for each in sides
                )
            case cst.UnaryOperation(operator=cst.Minus()):
                return self.holds(node.expression)
            case cst.Call(func=cst.Name("int" | "min" | "max")):
                values = [each.value for each in node.args]
                return any(map(self.holds, values)) and all(
                    self.holds(each) or self._is_fixed(each) for each in values
                )
        return node in self._nodes

    def _is_fixed(self, node: cst.CSTNode) -> bool:
        """Whether it is a Python integer, as far as the source shows."""
        match node:
            case cst.Integer() | cst.Subscript(value=cst.Attribute(attr=cst.Name("shape"))):
                return True
            case cst.Name(value=name):
                holders = [self._file.enclosing(each, cst.Assign) for each in self._file.bindings(name, node)]
                values = [
                    value
                    for each in holders
                    if each
                    for target, value in _pairs(each)
                    if code(target) == name
                ]
                is_unpacked_shape = any(each and code(each.value).endswith(".shape") for each in holders)
                return is_unpacked_shape or (
                    bool(values)
                    and all(not isinstance(each, cst.Name) and self._is_fixed(each) for each in values)
                )
        return False


def mend_arithmetic(
    draft: Draft,
    definition: Definition,
    integers: Integers,
    floats: Collection[str],
    dtype: str,
    *,
    casts_if_unsure: bool,
) -> None:
    """Casts integers to `dtype` where they meet floats, and replaces Python's maths with TensorFlow's."""
    file = draft.file
    floats = derived_names(file, definition, floats)
    for node in find(definition.body, cst.BaseExpression):
        parent = file.parents[node]
        if isinstance(node, cst.Call) and (name := _maths_function(file, node)):
            inside = find(node.args[0], cst.BaseExpression)
            if mentions(file, node.args[0], floats) or any(map(integers.holds, inside)):
                draft.replace(node.func, f"{draft.tensorflow(node)}.math.{name}")
        elif (
            integers.holds(node) and not integers.holds(parent) and _meets_float(file, node, casts_if_unsure)
        ):
            tf = draft.tensorflow(node)
            draft.wrap(node, f"{tf}.cast({{it}}, {tf}.{dtype})")


def _meets_float(file: SourceFile, node: cst.CSTNode, if_unsure: bool) -> bool:
    match parent := file.parents[node]:
        case cst.Arg():
            call = file.parents[parent]
            return isinstance(call, cst.Call) and bool(_maths_function(file, call))
        case cst.AugAssign() if parent.value is node:
            other: cst.CSTNode = parent.target
        case cst.BinaryOperation():
            other = parent.right if parent.left is node else parent.left
        case _:
            return False
    if isinstance(parent.operator, _MAKE_FLOATS) or isinstance(other, cst.Float):
        return True
    outer = next(each for each in file.ancestors(node) if not isinstance(each, cst.BinaryOperation))
    return (
        if_unsure
        and not isinstance(parent.operator, _ONLY_INTEGERS)
        and not isinstance(outer, _PLACES_OF_INTEGERS)
    )


def _maths_function(file: SourceFile, call: cst.Call) -> str | None:
    if len(call.args) != 1 or not isinstance(call.func, cst.Name | cst.Attribute):
        return None
    package, _, name = file.imported_name(call.func).partition(".")
    return name if package in ("math", "numpy") and name in _MATH else None


def _pairs(assignment: cst.Assign) -> list[tuple[cst.CSTNode, cst.CSTNode]]:
    target, value = assignment.targets[0].target, assignment.value
    if isinstance(target, cst.Tuple) and isinstance(value, cst.Tuple):
        return [(one.value, other.value) for one, other in zip(target.elements, value.elements, strict=False)]
    return [(target, value)]
