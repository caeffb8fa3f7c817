"""Turns a function's numbers and sizes into tensors where that can't change what the function computes.

TensorFlow converts a Python number to the dtype of the tensor that it meets, and the edited code casts it
there. Python's own arithmetic never moves into the graph, where integers overflow and dividing by zero
raises nothing.
"""

from collections.abc import Collection, Sequence

import libcst as cst

from tf_retracing.fix.edits.call_sites import argument_at
from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.safety import Program, understood
from tf_retracing.fix.safety.kinds import ValueKind, ValueKinds
from tf_retracing.fix.source import Draft
from tf_retracing.fix.source.file import LOOPS, Definition, code, find, last_name
from tf_retracing.recording import Function

_KEEP_DTYPE = (cst.Add, cst.Subtract, cst.Multiply, cst.MatrixMultiply, cst.Power)
_ARITHMETIC = (cst.Add, cst.Subtract, cst.Multiply, cst.Divide)
_BRANCHES = (cst.If, cst.IfExp, cst.BooleanOperation, *LOOPS)
_TAKE_SIZES = understood.SIZED_OPERATIONS | {"tensorflow.cast"}


class InexactError(NoEditError):
    """Some number or size doesn't go straight to a TensorFlow operation."""


def tensor_parameters(
    program: Program, definition: Definition, function: Function, uses: Sequence[cst.CSTNode]
) -> list[cst.Param]:
    """Return the parameters that always get a tensor or an array. `uses` are all the uses of the function."""

    def gives_a_tensor(use: cst.CSTNode, name: str) -> bool:
        call = program.call_of(use)
        try:
            kind = ValueKinds(program).of(argument_at(call, function, name)) if call else None
        except NoEditError:
            return False
        return kind in (ValueKind.TENSOR, ValueKind.ARRAY)

    # A parameter whose `.shape` is always read must be a tensor or an array.
    shapes = (node for node in find(definition.body, cst.Attribute) if node.attr.value == "shape")
    shaped = {program.binding(shape.value) for shape in shapes if _always_runs(program, definition, shape)}
    return [
        parameter
        for parameter in definition.params.params
        if parameter in shaped or (uses and all(gives_a_tensor(use, parameter.name.value) for use in uses))
    ]


class CastInserter:
    """Adds casts to one function. Each method raises InexactError at a use whose meaning would change."""

    def __init__(
        self, draft: Draft, program: Program, definition: Definition, tensors: Collection[cst.Param]
    ) -> None:
        self.draft, self._program, self.definition = draft, program, definition
        self._kinds = ValueKinds(program, tensors)

    def cast_size_uses(self, size: cst.CSTNode) -> None:
        """Cast a size that is now an int32 tensor wherever it needs that, following it through variables."""
        call = self._program.call_taking(shape := _enclosing_list(self._program, size))
        if not all(self._is_int32(item.value) for item in getattr(shape, "elements", ())):
            raise InexactError
        if call and self._program.library_name(call.func) in _TAKE_SIZES:
            return
        match self._program.parent(size):
            case cst.Assign(targets=[cst.AssignTarget(target=cst.Name(name))]):
                self.cast_size_variable(name)
            case _:
                self._cast(size)

    def cast_size_variable(self, name: str) -> None:
        """Do the same for each use of a variable that holds a size."""
        for use in self._uses(name):
            self.cast_size_uses(use)

    def cast_number_uses(self, name: str) -> None:
        """Cast a parameter that is now a tensor of 64 bits at each of its uses."""
        for use in self._parameter_uses(name):
            call = self._program.call_taking(use)
            # Only the program's own cast to float32 can stay as it is. tf.cast rounds a Python float to
            # float32 first, so a cast to a wider dtype would gain digits.
            parts = (call.func, call.args[-1].value) if call else ()
            if list(map(self._program.library_name, parts)) != ["tensorflow.cast", "tensorflow.float32"]:
                self._cast(use)

    def check_text_uses(self, name: str) -> None:
        """Check that a parameter that is now a string tensor only goes into `tf.strings` operations."""
        for use in self._parameter_uses(name):
            call = self._program.call_taking(use)
            operation = self._program.library_name(call.func) if call and call.args[0].value is use else ""
            if operation not in understood.TEXT_OPERATIONS:
                raise InexactError

    def _is_int32(self, item: cst.CSTNode) -> bool:
        """Return whether a shape's item is a size or a Python value. A NumPy integer would have 64 bits."""
        binding = self._program.binding(item)
        source = self.draft.file.statement_of(binding) if isinstance(binding, cst.Name) else item
        is_size = any(node in self.draft.dynamic_sizes for node in find(source, cst.CSTNode))
        return is_size or self._kinds.of(item) is ValueKind.VALUE

    def _parameter_uses(self, name: str) -> list[cst.Name]:
        uses = self._uses(name)
        # Where a parameter may go unused, a caller may pass None, which no tensor can hold.
        if not any(_always_runs(self._program, self.definition, use) for use in uses):
            raise InexactError
        return uses

    def _uses(self, name: str) -> list[cst.Name]:
        """Return the reads of a local name that is bound once, other than those in the text of an error."""
        file = self.draft.file
        names = [variable for variable in file.variables(self.definition.body) if variable.value == name]
        if not all(map(self._program.binding, names)):
            raise InexactError
        return [use for use in names if file.is_read(use) and not file.enclosing(use, cst.Raise)]

    def _cast(self, number: cst.CSTNode) -> None:
        met = self._tensor_met_by(number)
        source = met and self._dtype_source(met)
        if not source:
            raise InexactError
        self.draft.wrap(number, f"{self.draft.tensorflow(number)}.cast({{it}}, {source}.dtype)")

    def _tensor_met_by(self, number: cst.CSTNode) -> cst.CSTNode | None:
        """Return the expression to whose dtype TensorFlow would have converted a number."""
        parent, call = self._program.parent(number), self._program.call_taking(number)
        if isinstance(parent, cst.BinaryOperation) and isinstance(parent.operator, _ARITHMETIC):
            return parent.right if parent.left is number else parent.left
        if call and self._program.library_name(call.func) in understood.CONVERTING_OPERATIONS:
            first = call.args[0]
            return None if first.value is number or first.keyword else first.value
        if call and isinstance(call.func, cst.Attribute) and call.func.attr.value in understood.ASSIGNMENTS:
            return call.func.value if len(call.args) == 1 else None
        return None

    def _dtype_source(self, node: cst.CSTNode) -> str | None:
        """Return the name of a tensor that has the dtype of an expression, whatever that dtype is."""
        match node:
            case cst.Name() | cst.Attribute() if self._kinds.of(node) is ValueKind.TENSOR:
                return code(node).strip("()")
            case cst.Subscript(value=inner) | cst.UnaryOperation(operator=cst.Minus(), expression=inner):
                return self._dtype_source(inner)
            case cst.BinaryOperation(operator=operator) if isinstance(operator, _KEEP_DTYPE):
                return self._dtype_source(node.left) or self._dtype_source(node.right)
            case cst.Call(args=[_, sources]) if last_name(node.func) == "gradient":
                return self._dtype_source(sources.value)
            case cst.Call(args=[cst.Arg(keyword=None, star="") as first, *_]):
                keeps_dtype = self._program.library_name(node.func) in understood.DTYPE_KEEPING_OPERATIONS
                return self._dtype_source(first.value) if keeps_dtype else None
        return None


def pass_as_tensor(draft: Draft, arguments: Sequence[cst.BaseExpression]) -> None:
    """Convert each argument with a helper, since only the running program knows its type."""

    def helper(name: str) -> list[str]:
        tf, imports = draft.package_in_helper("tensorflow", arguments[0])
        return [
            f"def {name}(value):",
            '"""Return a string or a number as a tensor. A number gets 64 bits, so that it stays exact."""',
            *imports,
            "if not isinstance(value, (int, float, str, bytes)):",
            f"{draft.file.module.default_indent}return value",
            "is_whole = isinstance(value, int) and abs(value) < 2**63",
            f"return {tf}.convert_to_tensor(value, dtype_hint={tf}.int64 if is_whole else {tf}.float64)",
        ]

    name = draft.define("as_tensor", helper, before=min(arguments, key=draft.file.line_of))
    for argument in arguments:
        draft.wrap(argument, f"{name}({{it}})")


def _enclosing_list(program: Program, node: cst.CSTNode) -> cst.CSTNode:
    """Return the list or tuple of which a node is an item, or else the node."""
    parent = program.parent(node)
    return program.parent(parent) if isinstance(parent, cst.Element) else node


def _always_runs(program: Program, definition: Definition, node: cst.CSTNode) -> bool:
    """Return whether a node runs in every call: it is in no branch or loop, and after no `return`."""
    file = program.file_of(node)
    outers = (outer for outer in file.ancestors(node) if file.is_inside(outer, definition.body))
    returns = (other for other in find(definition.body, cst.Return) if not file.is_inside(node, other))
    is_after_a_return = any(file.line_of(other) <= file.line_of(node) for other in returns)
    return not is_after_a_return and not any(isinstance(outer, _BRANCHES) for outer in outers)
