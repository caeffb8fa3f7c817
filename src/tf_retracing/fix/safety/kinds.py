"""Works out what kind of value an expression has in every run, or says that the source doesn't show."""

import enum
from collections.abc import Iterable

import libcst as cst

from tf_retracing.fix.safety import understood
from tf_retracing.fix.safety.program import Program
from tf_retracing.fix.source.file import code, keyword_argument, last_name


class Kind(enum.Enum):
    VALUE = enum.auto()  # A number, a string or anything else that is immutable.
    TENSOR = enum.auto()  # A tensor or a variable.
    ARRAY = enum.auto()
    CONTAINER = enum.auto()  # A list, a tuple or a dict that holds only values and tensors.
    KERAS = enum.auto()  # A stock layer or optimizer.
    UNKNOWN = enum.auto()


class Kinds:
    """`tensors` are the parameters that are known to be given tensors."""

    def __init__(self, program: Program, tensors: Iterable[cst.CSTNode] = ()) -> None:
        self._program, self._tensors = program, set(tensors)
        self._known: dict[cst.CSTNode, Kind] = {}

    def of(self, node: cst.CSTNode) -> Kind:
        if self._program.library_name(node) in understood.CONSTANTS:
            return Kind.VALUE
        match node:
            case cst.BaseNumber() | cst.BaseString() | cst.Name("True" | "False" | "None"):
                return Kind.VALUE
            case cst.Comparison(comparisons=[cst.ComparisonTarget(operator=cst.In() | cst.NotIn())]):
                return Kind.VALUE
            case cst.Name() | cst.Attribute(value=cst.Name("self")):
                return _common(map(self._of_binding, self._program.bindings(node)))
            case cst.UnaryOperation():
                return self.of(node.expression)
            case cst.BinaryOperation():
                return self._of_arithmetic({self.of(node.left), self.of(node.right)})
            case cst.IfExp():
                return _common([self.of(node.body), self.of(node.orelse)])
            case cst.Subscript() if self._program.library_name(node.value) == "sys.argv":
                return Kind.UNKNOWN if ":" in code(node) else Kind.VALUE
            case cst.Subscript():
                whole = self.of(node.value)
                return whole if whole in (Kind.VALUE, Kind.TENSOR, Kind.ARRAY) else Kind.UNKNOWN
            case cst.Tuple() | cst.List() | cst.Dict():
                items = {self.of(element.value) for element in node.elements}
                if isinstance(node, cst.Tuple) and items <= {Kind.VALUE}:
                    return Kind.VALUE
                return Kind.CONTAINER if items <= {Kind.VALUE, Kind.TENSOR} else Kind.UNKNOWN
            case cst.Call():
                return self._of_call(node)
        return Kind.UNKNOWN

    def _of_binding(self, binding: cst.CSTNode) -> Kind:
        if binding in self._tensors:
            return Kind.TENSOR
        if binding not in self._known:
            self._known[binding] = Kind.UNKNOWN  # This ends a cycle, as in `x = x + 1`.
            if value := self._program.assigned_value(binding):
                self._known[binding] = self.of(value)
        return self._known[binding]

    def _of_arithmetic(self, operands: set[Kind]) -> Kind:
        if Kind.TENSOR in operands:
            return Kind.TENSOR
        if operands <= {Kind.VALUE, Kind.ARRAY}:
            return Kind.ARRAY if Kind.ARRAY in operands else Kind.VALUE
        return Kind.UNKNOWN

    def _of_call(self, call: cst.Call) -> Kind:
        name, arguments = self._program.library_name(call.func), [argument.value for argument in call.args]
        if name in understood.OPERATIONS | understood.TENSOR_MAKERS:
            return Kind.TENSOR
        if name in understood.PYTHON_FUNCTIONS:
            return Kind.VALUE
        is_copy = last_name(call.func) == "astype" and len(arguments) == 1
        if name in understood.ARRAY_MAKERS or is_copy:
            return Kind.UNKNOWN if keyword_argument(call, "copy") else Kind.ARRAY
        if name in understood.LAYERS | understood.OPTIMIZERS:
            # A function or a schedule among the settings would bring code and state of its own.
            return Kind.KERAS if all(self.of(value) is Kind.VALUE for value in arguments) else Kind.UNKNOWN
        if name in understood.SEQUENTIAL and arguments and isinstance(arguments[0], cst.List):
            layers = [element.value for element in arguments[0].elements]
            is_stock = all(isinstance(layer, cst.Call) and self.of(layer) is Kind.KERAS for layer in layers)
            return Kind.KERAS if is_stock else Kind.UNKNOWN
        if last_name(call.func) == "gradient" and len(arguments) == 2:
            return Kind.TENSOR if self.of(arguments[1]) is Kind.TENSOR else Kind.UNKNOWN
        return Kind.TENSOR if self.of(call.func) is Kind.KERAS else Kind.UNKNOWN


def _common(kinds: Iterable[Kind]) -> Kind:
    distinct = set(kinds)
    return distinct.pop() if len(distinct) == 1 else Kind.UNKNOWN
