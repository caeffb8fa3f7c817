"""Turns a function's Python numbers into tensors without changing what it computes, for any input.

Python works in 64 bits, and TensorFlow rounds a number to the dtype of the tensor that it meets. So does the
edited code: it carries each number in 64 bits, and casts it only there. Any other use is inexact.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import libcst as cst

from tf_retracing.fix.edits.arithmetic import maths_function
from tf_retracing.fix.edits.dtypes import dtype_source
from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.safety.effects import is_marker
from tf_retracing.fix.safety.traced import Piece
from tf_retracing.fix.source import Draft
from tf_retracing.fix.source.file import code, find, last_name
from tf_retracing.recording.calls import Holds

_SIZE = ""  # Stands for any size, among the parameters' names.
_PYTHON_OPERATORS = (cst.Add, cst.Subtract, cst.Multiply, cst.Divide, cst.Power, cst.FloorDivide, cst.Modulo)
# They give a number the dtype of their first tensor.
_MEETING = (
    "minimum",
    "maximum",
    "add",
    "subtract",
    "multiply",
    "divide",
    "pow",
    "clip_by_value",
    "clip_by_norm",
)
_COMPARING = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_ASSIGNING = ("assign", "assign_add", "assign_sub")
_TAKE_SIZES = (
    *("reshape", "zeros", "ones", "fill", "eye", "range", "tile", "broadcast_to", "slice", "pad", "repeat"),
    *("one_hot", "sequence_mask", "normal", "uniform", "resize", "cast", "shape", "TensorArray"),
)


class InexactError(NoEditError):
    """Some number can't be kept as it is."""


@dataclass
class _Number:
    """An expression that was Python's own arithmetic, and is now a tensor."""

    node: cst.CSTNode
    origins: set[str]
    whole_leaves: list[cst.CSTNode] = field(default_factory=list)  # They may be integer tensors.
    is_fractional: bool = False
    is_product: bool = False  # Of two whole numbers that vary, which may overflow.


def keep_numbers_exact(
    draft: Draft,
    piece: Piece,
    sizes: Collection[cst.CSTNode],
    size_names: Collection[str],
    values: Mapping[str, set[str]],
) -> dict[str, str | None]:
    """`values` has the types that each parameter was seen with. Returns the dtype to convert each one to."""
    texts = {name for name, types in values.items() if types <= {"str", "bytes"}}
    if not all(types <= {"int", "float"} for name, types in values.items() if name not in texts):
        raise InexactError
    for name in values:  # Where it isn't needed, a caller may pass None, which no tensor can hold.
        uses = [each for each in piece.file.variables(piece.node.body) if each.value == name]
        if uses and all(map(piece.is_conditional, uses)):
            raise InexactError
    flow = _Flow(draft, piece, {name for name, types in values.items() if "int" in types})
    for node in sizes:
        flow.follow(_Number(node, {_SIZE}, [node]))
    for name in size_names:
        flow.follow_name(name, _Number(piece.node, {_SIZE}), bindings=1)
    for name in values.keys() - texts:
        flow.follow_name(name, _Number(piece.node, {name}), bindings=0)
    for name in texts:
        flow.check_text(name)
    return dict.fromkeys(texts) | flow.finish(values.keys() - texts)


class _Flow:
    def __init__(self, draft: Draft, piece: Piece, seen_whole: set[str]) -> None:
        self._draft, self._piece, self._file = draft, piece, piece.file
        self._seen_whole = seen_whole
        self._numbers: dict[cst.CSTNode, _Number] = {}  # By the whole of each expression.
        self._casts: dict[cst.CSTNode, str] = {}
        self._carriers: set[str] = set()  # Variables that hold one of the numbers.
        self._must_be_whole: set[str] = set()
        self._meets_tensor: set[str] = set()
        self._cast_by_user: set[str] = set()

    def follow_name(self, name: str, value: _Number, *, bindings: int) -> None:
        """`bindings` is how often the body may assign it."""
        names = [each for each in self._file.variables(self._piece.node.body) if each.value == name]
        stores = {store for each in names for store in self._file.bindings(name, each)} & set(names)
        if len(stores) != bindings or any(each.name.value == name for each in self._piece.nodes(cst.Param)):
            raise InexactError
        self._carriers.add(name)
        for use in (each for each in names if each not in stores):
            leaves: list[cst.CSTNode] = [] if value.is_fractional else [use]
            self.follow(_Number(use, set(value.origins), leaves, value.is_fractional, value.is_product))

    def follow(self, number: _Number) -> None:
        while self._grows(number, parent := self._file.parents[number.node]):
            number.node = self._file.parents[parent] if isinstance(parent, cst.Arg) else parent
        if known := self._numbers.get(number.node):  # Another of its leaves has led here.
            known.whole_leaves += [each for each in number.whole_leaves if each not in known.whole_leaves]
            number.whole_leaves = known.whole_leaves
            number.origins |= known.origins
            number.is_fractional |= known.is_fractional
            number.is_product |= known.is_product
        self._numbers[number.node] = number
        self._arrives(number)

    def check_text(self, name: str) -> None:
        for use in (each for each in self._file.variables(self._piece.node.body) if each.value == name):
            call = (
                self._file.parents[parent] if isinstance(parent := self._file.parents[use], cst.Arg) else None
            )
            operation = self._file.imported_name(call.func) if isinstance(call, cst.Call) else ""
            is_input = isinstance(call, cst.Call) and call.args[0] is parent
            if not (
                is_input and operation.startswith(("tensorflow.strings.", "tensorflow.io.read_file"))
            ) or operation.endswith("format"):
                raise InexactError

    def finish(self, parameters: Collection[str]) -> dict[str, str | None]:
        """Makes the edits."""
        floats = {
            name for name in parameters if name not in self._must_be_whole and name in self._meets_tensor
        }
        if self._must_be_whole - {_SIZE} - self._seen_whole or floats & self._cast_by_user:
            raise InexactError
        for number in self._numbers.values():
            whole = number.origins - floats
            if number.is_product and whole and (number.node in self._casts or whole != {_SIZE}):
                raise InexactError
            tf = self._draft.tensorflow(number.node)
            for call in find(number.node, cst.Call):
                if (name := maths_function(self._file, call)) and any(map(self._is_varying, call.args)):
                    self._draft.replace(call.func, f"{tf}.math.{name}")
            if whole and (number.is_fractional or number.origins & floats):
                for leaf in (each for each in number.whole_leaves if code(each) not in floats):
                    self._draft.wrap(leaf, f"{tf}.cast({{it}}, {tf}.float64)")
            elif len(whole) > 1 and _SIZE in whole:  # A size has 32 bits.
                raise InexactError
        for node, dtype in self._casts.items():
            self._draft.reads_dtypes = True
            self._draft.wrap(node, f"{self._draft.tensorflow(node)}.cast({{it}}, {dtype})")
        return {
            name: "float64" if name in floats else "int64" if name in self._must_be_whole else None
            for name in parameters
        }

    def _grows(self, number: _Number, parent: cst.CSTNode) -> bool:
        """Whether Python's arithmetic goes on there, and notes what kind it is."""
        match parent:
            case cst.UnaryOperation(operator=cst.Minus()):
                pass
            case cst.Arg() if isinstance(call := self._file.parents[parent], cst.Call) and maths_function(
                self._file, call
            ):
                if not self._file.imported_name(call.func).startswith("math."):  # NumPy's result has a dtype.
                    raise InexactError
                number.is_fractional = True
            case cst.BinaryOperation(operator=operator) if isinstance(operator, _PYTHON_OPERATORS):
                other = parent.right if parent.left is number.node else parent.left
                if not self._is_pythons(other):
                    return False
                is_literal = isinstance(other, cst.BaseNumber)
                # What is left of an integer that has more than 53 or 64 bits would be wrong.
                shrinks = isinstance(operator, cst.FloorDivide | cst.Modulo) or (
                    isinstance(operator, cst.Subtract) and not is_literal
                )
                if shrinks and number.origins & self._seen_whole:
                    raise InexactError
                number.is_fractional |= isinstance(operator, cst.Divide | cst.Power) or any(
                    find(other, cst.Float)
                )
                is_small_factor = is_literal and number.origins == {_SIZE}
                number.is_product |= isinstance(operator, cst.Multiply) and not is_small_factor
                number.is_product &= not number.is_fractional
            case _:
                return False
        self._meets_tensor |= number.origins
        return True

    def _is_pythons(self, node: cst.CSTNode) -> bool:
        match node:
            case cst.BinaryOperation():
                return self._is_pythons(node.left) and self._is_pythons(node.right)
            case cst.UnaryOperation(operator=cst.Minus()):
                return self._is_pythons(node.expression)
            case cst.Subscript(value=cst.Attribute(attr=cst.Name("shape"))) | cst.Call(func=cst.Name("len")):
                return True
            case cst.Call(args=[only]) if self._file.imported_name(node.func).startswith("math."):
                return self._is_pythons(only.value)
        is_constant = self._file.imported_name(node) in ("math.pi", "math.e", "numpy.pi")
        is_named = self._piece.holds(node) is Holds.NUMBER or code(node) in self._carriers
        return isinstance(node, cst.Integer | cst.Float) or is_constant or is_named

    def _is_varying(self, node: cst.CSTNode) -> bool:
        leaves = {leaf for number in self._numbers.values() for leaf in number.whole_leaves}
        return any(each in leaves or code(each) in self._carriers for each in find(node, cst.BaseExpression))

    def _arrives(self, number: _Number) -> None:
        node, file = number.node, self._file
        if any(
            isinstance(each, cst.Raise) or (isinstance(each, cst.Call) and is_marker(file, each))
            for each in file.ancestors(node)
        ):
            return
        match parent := file.parents[node]:
            case cst.Assign(targets=[cst.AssignTarget(target=cst.Name(name))]):
                if number.is_fractional:
                    self._meets_tensor |= number.origins
                self.follow_name(name, number, bindings=1)
            case cst.BinaryOperation():
                self._meets(number, parent.right if parent.left is node else parent.left)
            case cst.AugAssign() if parent.value is node:
                self._meets(number, parent.target)
            case cst.Comparison(comparisons=[only]):
                self._meets(number, only.comparator)
            case cst.ComparisonTarget() if isinstance(comparison := file.parents[parent], cst.Comparison):
                self._meets(number, comparison.left if len(comparison.comparisons) == 1 else node)
            case cst.Index() | cst.Slice():
                subscript = file.enclosing(node, cst.Subscript)
                if not (subscript and dtype_source(self._piece, subscript.value)):
                    raise InexactError
                self._stays_whole(number)
            case cst.Element() if isinstance(argument := file.parents[file.parents[parent]], cst.Arg):
                self._is_passed(number, argument, is_item=True)
            case cst.Arg() if not parent.star:
                self._is_passed(number, parent, is_item=False)
            case _:
                raise InexactError

    def _is_passed(self, number: _Number, argument: cst.Arg, *, is_item: bool) -> None:
        call = self._file.parents[argument]
        assert isinstance(call, cst.Call)
        name, operation = last_name(call.func), self._file.imported_name(call.func)
        if name in _ASSIGNING and isinstance(call.func, cst.Attribute) and not is_item:
            self._meets(number, call.func.value)
        elif not operation.startswith("tensorflow."):
            raise InexactError
        elif name in _MEETING + _COMPARING and not is_item:
            self._meets(number, call.args[1 if call.args[0] is argument else 0].value)
        elif name == "cast" and not is_item:
            # A bare number reaches it as it always did, in 32 bits. One that was worked out has 64.
            is_bare = isinstance(number.node, cst.Name) and not number.is_fractional
            if not (number.origins == {_SIZE} or code(call.args[-1].value).endswith("float32")):
                if not is_bare:
                    raise InexactError
                self._cast_by_user |= number.origins
        elif (".summary." in operation and argument.keyword and argument.keyword.value == "step") or (
            name in _TAKE_SIZES and number.origins == {_SIZE}
        ):
            self._stays_whole(number)
        else:
            raise InexactError

    def _meets(self, number: _Number, other: cst.CSTNode) -> None:
        source = None if code(other) in self._carriers else dtype_source(self._piece, other)
        if source is None:
            raise InexactError
        self._casts[number.node], is_float = source
        self._meets_tensor |= number.origins
        if not is_float:
            self._must_be_whole |= number.origins

    def _stays_whole(self, number: _Number) -> None:
        if number.is_fractional:
            raise InexactError
        self._must_be_whole |= number.origins
