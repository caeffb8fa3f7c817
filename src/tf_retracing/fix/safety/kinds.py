"""Works out what kind of value an expression has in every run, or says that the source doesn't show."""

import enum
from collections.abc import Iterable

import libcst as cst

from tf_retracing.fix.safety import understood
from tf_retracing.fix.safety.program import Program
from tf_retracing.fix.source.file import code, keyword_argument, last_name


class ValueKind(enum.Enum):
    """What an expression is known to hold."""

    VALUE = enum.auto()  # A number, a string or anything else that is immutable.
    TENSOR = enum.auto()  # A tensor or a variable.
    ARRAY = enum.auto()
    CONTAINER = enum.auto()  # A list, a tuple or a dict that holds only values and tensors.
    KERAS = enum.auto()  # One of Keras's own layers or optimizers, with constant settings.
    UNKNOWN = enum.auto()


class ValueKinds:
    """Infers the kind of an expression. `tensors` are the parameters that are always given tensors."""

    def __init__(self, program: Program, tensors: Iterable[cst.CSTNode] = ()) -> None:
        self._program, self._tensors = program, set(tensors)
        self._known: dict[cst.CSTNode, ValueKind] = {}

    def of(self, node: cst.CSTNode) -> ValueKind:
        """Return the kind that an expression has in every run, or UNKNOWN."""
        if self._program.library_name(node) in understood.CONSTANTS:
            return ValueKind.VALUE
        match node:
            case cst.BaseNumber() | cst.BaseString() | cst.Name("True" | "False" | "None"):
                return ValueKind.VALUE
            case cst.Comparison(comparisons=[cst.ComparisonTarget(operator=cst.In() | cst.NotIn())]):
                return ValueKind.VALUE
            case cst.Name() | cst.Attribute(value=cst.Name("self")):
                return _common(map(self._of_binding, self._program.bindings(node)))
            case cst.UnaryOperation():
                return self.of(node.expression)
            case cst.BinaryOperation():
                return self._of_arithmetic({self.of(node.left), self.of(node.right)})
            case cst.IfExp():
                return _common([self.of(node.body), self.of(node.orelse)])
            case cst.Subscript() if self._program.library_name(node.value) == "sys.argv":
                return ValueKind.UNKNOWN if ":" in code(node) else ValueKind.VALUE
            case cst.Subscript():
                whole = self.of(node.value)
                return _only_if(whole in (ValueKind.VALUE, ValueKind.TENSOR, ValueKind.ARRAY), whole)
            case cst.Tuple() | cst.List() | cst.Dict():
                items = {self.of(element.value) for element in node.elements}
                if isinstance(node, cst.Tuple) and items <= {ValueKind.VALUE}:
                    return ValueKind.VALUE
                return _only_if(items <= {ValueKind.VALUE, ValueKind.TENSOR}, ValueKind.CONTAINER)
            case cst.Call():
                return self._of_call(node)
        return ValueKind.UNKNOWN

    def _of_binding(self, binding: cst.CSTNode) -> ValueKind:
        if binding in self._tensors:
            return ValueKind.TENSOR
        if binding not in self._known:
            self._known[binding] = ValueKind.UNKNOWN  # This ends a cycle, as in `x = x + 1`.
            if value := self._program.assigned_value(binding):
                self._known[binding] = self.of(value)
        return self._known[binding]

    def _of_arithmetic(self, operands: set[ValueKind]) -> ValueKind:
        if ValueKind.TENSOR in operands:
            return ValueKind.TENSOR
        if operands <= {ValueKind.VALUE, ValueKind.ARRAY}:
            return ValueKind.ARRAY if ValueKind.ARRAY in operands else ValueKind.VALUE
        return ValueKind.UNKNOWN

    def _of_call(self, call: cst.Call) -> ValueKind:
        name, arguments = self._program.library_name(call.func), [argument.value for argument in call.args]
        if name in understood.OPERATIONS | understood.TENSOR_MAKERS:
            return ValueKind.TENSOR
        if name in understood.PYTHON_FUNCTIONS:
            return ValueKind.VALUE
        if any(argument.star for argument in call.args):
            # The unpacked arguments could hold `copy=False`, or a layer's settings.
            return _only_if(self.of(call.func) is ValueKind.KERAS, ValueKind.TENSOR)
        is_copy = last_name(call.func) == "astype" and len(arguments) == 1
        if name in understood.ARRAY_MAKERS or is_copy:
            return ValueKind.UNKNOWN if keyword_argument(call, "copy") else ValueKind.ARRAY
        if name in understood.LAYERS | understood.OPTIMIZERS:
            # A function or a schedule among the settings would bring code and state of its own.
            return _only_if(all(self.of(value) is ValueKind.VALUE for value in arguments), ValueKind.KERAS)
        if name in understood.SEQUENTIAL and arguments and isinstance(arguments[0], cst.List):
            layers = [element.value for element in arguments[0].elements]
            are_stock = (
                isinstance(layer, cst.Call) and self.of(layer) is ValueKind.KERAS for layer in layers
            )
            return _only_if(all(are_stock), ValueKind.KERAS)
        if last_name(call.func) == "gradient" and len(arguments) == 2:
            return _only_if(self.of(arguments[1]) is ValueKind.TENSOR, ValueKind.TENSOR)
        return _only_if(self.of(call.func) is ValueKind.KERAS, ValueKind.TENSOR)


def _only_if(condition: bool, kind: ValueKind) -> ValueKind:
    return kind if condition else ValueKind.UNKNOWN


def _common(kinds: Iterable[ValueKind]) -> ValueKind:
    distinct = set(kinds)
    return distinct.pop() if len(distinct) == 1 else ValueKind.UNKNOWN
