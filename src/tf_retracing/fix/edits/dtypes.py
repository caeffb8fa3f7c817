"""Writes an expression for the dtype of a tensor in the user's code, which holds whatever that dtype is."""

import libcst as cst

from tf_retracing.fix.safety.traced import Piece, root_of
from tf_retracing.fix.source.file import code, find, keyword_argument, last_name
from tf_retracing.recording.calls import Holds

_KEEP_DTYPE = {
    *(
        "reduce_sum",
        "reduce_mean",
        "reduce_max",
        "reduce_min",
        "reduce_prod",
        "reduce_std",
        "reduce_variance",
    ),
    *("square", "sqrt", "exp", "log", "sin", "cos", "tanh", "sigmoid", "relu", "softmax", "sign", "l2_loss"),
    *("matmul", "matvec", "tensordot", "maximum", "minimum", "add", "subtract", "multiply", "cumsum"),
    *("gather", "reshape", "transpose", "squeeze", "expand_dims", "identity", "stop_gradient", "abs"),
    *("zeros_like", "ones_like", "clip_by_value", "clip_by_norm", "norm", "squared_difference"),
}
_KEEPING_OPERATORS = (cst.Add, cst.Subtract, cst.Multiply, cst.MatrixMultiply, cst.Power)


def dtype_source(piece: Piece, node: cst.CSTNode) -> tuple[str, bool] | None:
    """That expression and whether it was a float in this run, or None if the source doesn't show."""
    match node:
        case cst.Name() | cst.Attribute() if (held := piece.holds(node)) and held.is_tensor:
            return f"{code(node).strip('()')}.dtype", held is Holds.FLOATS
        case cst.Subscript() if _is_item_of_argument(piece, node):
            return f"{code(node).strip('()')}.dtype", True
        case cst.Subscript(value=inner) | cst.UnaryOperation(operator=cst.Minus(), expression=inner):
            return dtype_source(piece, inner)
        case cst.BinaryOperation(operator=operator) if isinstance(operator, _KEEPING_OPERATORS):
            return dtype_source(piece, node.left) or dtype_source(piece, node.right)
        case cst.Call(func=cst.Attribute(attr=cst.Name("gradient")), args=[_, sources]):
            return dtype_source(piece, sources.value)
        case cst.Call() if piece.file.imported_name(node.func).startswith("tensorflow."):
            return _of_operation(piece, node)
    return None


def _is_item_of_argument(piece: Piece, node: cst.Subscript) -> bool:
    has_keys = all(isinstance(each.value, cst.SimpleString) for each in find(node, cst.Index))
    parameters = [each.name.value for each in piece.node.params.params]
    return has_keys and not any(find(node, cst.Slice)) and code(root_of(node)) in parameters


def _of_operation(piece: Piece, call: cst.Call) -> tuple[str, bool] | None:
    name = last_name(call.func)
    given = keyword_argument(call, "dtype") or (call.args[1] if name == "cast" and call.args[1:] else None)
    if given:
        is_plain = isinstance(given.value, cst.Name | cst.Attribute) and not any(find(given.value, cst.Call))
        return (code(given.value), "int" not in code(given.value)) if is_plain else None
    operands = call.args[: 2 if name in ("matmul", "matvec", "tensordot") else 1]
    sources = (dtype_source(piece, each.value) for each in operands if name in _KEEP_DTYPE)
    return next(filter(None, sources), None)
