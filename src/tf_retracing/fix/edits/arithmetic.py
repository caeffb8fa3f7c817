"""Keeps a function's arithmetic working once some of its Python numbers are tensors.

Python mixes integers and floats freely, and TensorFlow doesn't. The source shows no dtypes, so this guesses.
"""

import libcst as cst

from tf_retracing.fix.edits.derived import as_path, derived_names, mentions
from tf_retracing.fix.source import Draft, SourceFile
from tf_retracing.fix.source.file import Definition, code, find

_KEEP_INTEGERS = (cst.Add, cst.Subtract, cst.Multiply, cst.FloorDivide, cst.Modulo)
_MAKE_FLOATS = (cst.Divide, cst.DivideAssign, cst.Power)
_ONLY_INTEGERS = (cst.FloorDivide, cst.Modulo, cst.FloorDivideAssign, cst.ModuloAssign)
_MATH = ("sqrt", "exp", "log", "sin", "cos", "tanh")
_PLACES_OF_INTEGERS = (cst.Element, cst.Index, cst.Slice)  # These are the parts of a shape or a subscript.


class IntegerTensors:
    """Tells which expressions will be integer tensors, given some `nodes` and `names` that will be."""

    def __init__(
        self, file: SourceFile, definition: Definition, nodes: set[cst.CSTNode], names: list[str]
    ) -> None:
        self._file, self._nodes, self._names = file, nodes, set(names)
        self._variables = set(file.variables(definition.body))
        for assignment in find(definition.body, cst.Assign):
            for target, value in _pairs(assignment):
                if self.includes(value):
                    self._names.add(code(target))

    def includes(self, node: cst.CSTNode) -> bool:
        """Return whether an expression will be an integer tensor."""
        match node:
            case cst.Name() | cst.Attribute() | cst.Subscript() if as_path(node).strip("()") in self._names:
                return not isinstance(node, cst.Name) or node in self._variables
            case cst.BinaryOperation(operator=operator) if isinstance(operator, _KEEP_INTEGERS):
                return self._give_integer_tensor([node.left, node.right])
            case cst.UnaryOperation(operator=cst.Minus()):
                return self.includes(node.expression)
            case cst.Call(func=cst.Name("int" | "min" | "max")):
                return self._give_integer_tensor([argument.value for argument in node.args])
        return node in self._nodes

    def _give_integer_tensor(self, operands: list[cst.BaseExpression]) -> bool:
        are_integers = (self.includes(operand) or self._is_python_integer(operand) for operand in operands)
        return any(map(self.includes, operands)) and all(are_integers)

    def _is_python_integer(self, node: cst.CSTNode) -> bool:
        """Return whether an expression is an integer literal or a static size, or is assigned only those."""
        if not isinstance(node, cst.Name):
            return _is_literal_or_size(node)
        found = (
            self._file.enclosing(binding, cst.Assign) for binding in self._file.bindings(node.value, node)
        )
        assignments = list(filter(None, found))
        if any(code(assignment.value).endswith(".shape") for assignment in assignments):
            return True  # As in `rows, width = x.shape`.
        pairs = (pair for assignment in assignments for pair in _pairs(assignment))
        values = [value for target, value in pairs if code(target) == node.value]
        return bool(values) and all(map(_is_literal_or_size, values))


def adapt_arithmetic(
    draft: Draft,
    definition: Definition,
    integers: IntegerTensors,
    floats: set[str],
    dtype: str,
    if_unsure: bool,
) -> None:
    """Cast integer tensors to `dtype` where they meet floats, and use `tf.math` on the new tensors.

    `floats` are the parameters that are now float tensors. `if_unsure` is whether to cast an integer also
    where the source doesn't show what it meets.
    """
    file = draft.file
    floats = derived_names(file, definition, floats)
    for node in find(definition.body, cst.BaseExpression):
        if isinstance(node, cst.Call) and (name := _maths_function(file, node)):
            inside = find(node.args[0], cst.BaseExpression)
            if mentions(file, node.args[0], floats) or any(map(integers.includes, inside)):
                draft.replace(node.func, f"{draft.tensorflow(node)}.math.{name}")
        elif integers.includes(node):
            is_outermost = not integers.includes(file.parents[node])
            if is_outermost and _meets_float(file, node, if_unsure):
                tf = draft.tensorflow(node)
                draft.wrap(node, f"{tf}.cast({{it}}, {tf}.{dtype})")


def _is_literal_or_size(node: cst.CSTNode) -> bool:
    match node:
        case cst.Integer() | cst.Subscript(value=cst.Attribute(attr=cst.Name("shape"))):
            return True
    return False


def _meets_float(file: SourceFile, node: cst.CSTNode, if_unsure: bool) -> bool:
    """Return whether an integer is combined with a float, or `if_unsure` where the source doesn't show."""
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
    place = next(outer for outer in file.ancestors(node) if not isinstance(outer, cst.BinaryOperation))
    needs_integer = isinstance(parent.operator, _ONLY_INTEGERS) or isinstance(place, _PLACES_OF_INTEGERS)
    return if_unsure and not needs_integer


def _maths_function(file: SourceFile, call: cst.Call) -> str | None:
    if len(call.args) != 1 or not isinstance(call.func, cst.Name | cst.Attribute):
        return None
    package, _, name = file.imported_name(call.func).partition(".")
    return name if package in ("math", "numpy") and name in _MATH else None


def _pairs(assignment: cst.Assign) -> list[tuple[cst.CSTNode, cst.CSTNode]]:
    """Return each target of an assignment with its value, as in `a, b = 1, 2`."""
    target, value = assignment.targets[0].target, assignment.value
    if isinstance(target, cst.Tuple) and isinstance(value, cst.Tuple):
        return [(one.value, other.value) for one, other in zip(target.elements, value.elements, strict=False)]
    return [(target, value)]
