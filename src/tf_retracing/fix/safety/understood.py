"""The names that `fix` understands. Anything that an edit affects and that isn't here is an assumption.

A missing entry only makes an edit unsafe, but a wrong one can corrupt results. Add one only if it has no
Python side effect, keeps none of its arguments, draws no random numbers, and computes the same whether or
not its inputs' shapes are known while it is traced.
"""

import re

import libcst as cst


def _names(module: str, names: str) -> frozenset[str]:
    """Return the full name of each of a module's members."""
    return frozenset(f"{module}.{name}" for name in names.split())


def _operations(names: str) -> frozenset[str]:
    """Return every full name under which TensorFlow may offer each operation."""
    modules = ("tensorflow", "tensorflow.math", "tensorflow.nn", "tensorflow.linalg", "tensorflow.sparse")
    return frozenset().union(*(_names(module, names) for module in modules))


# These convert a Python number to the dtype of their first argument.
CONVERTING_OPERATIONS = _operations("maximum minimum add subtract multiply pow clip_by_value")
# The result of each of these has the dtype of its first argument.
DTYPE_KEEPING_OPERATIONS = CONVERTING_OPERATIONS | _operations(
    """reduce_sum reduce_mean reduce_max reduce_min reduce_prod cumsum square sqrt rsqrt exp log log1p sin cos
    tanh sigmoid relu softplus softmax log_softmax sign l2_loss matmul matvec gather reshape
    transpose expand_dims identity stop_gradient squared_difference"""
)
# These take a size or a shape as a tensor just as they take it from Python.
SIZED_OPERATIONS = _operations("reshape zeros ones fill eye tile broadcast_to one_hot sequence_mask")
TEXT_OPERATIONS = _names(
    "tensorflow.strings", "length lower upper strip split substr to_number to_hash_bucket_fast"
)
OPERATIONS = (
    DTYPE_KEEPING_OPERATIONS
    | SIZED_OPERATIONS
    | TEXT_OPERATIONS
    | _operations(
        """constant convert_to_tensor cast shape size range linspace zeros_like ones_like concat stack squeeze
        where abs divide negative norm l2_normalize clip_by_norm reduce_std reduce_variance reduce_logsumexp
        reduce_all reduce_any argmax argmin top_k equal not_equal less less_equal greater greater_equal
        logical_and logical_or logical_not tensordot einsum bias_add sigmoid_cross_entropy_with_logits
        softmax_cross_entropy_with_logits sparse_softmax_cross_entropy_with_logits"""
    )
)
# How many inputs each takes. Only some values of its further arguments work when the rank is unknown.
INPUTS_BEFORE_AXES = {
    **dict.fromkeys(_operations("softmax log_softmax norm"), 1),
    **dict.fromkeys(_operations("gather tensordot softmax_cross_entropy_with_logits"), 2),
}
# These return tensors or variables, but aren't understood inside traced code.
TENSOR_MAKERS = _names("tensorflow", "Variable image.resize ragged.constant") | _names(
    "tensorflow.random", "normal uniform stateless_normal stateless_uniform"
)
ARRAY_MAKERS = _names("numpy", "array zeros ones full eye arange linspace")
# Each of these returns an immutable value.
PYTHON_FUNCTIONS = _names("builtins", "int float bool len range") | _names("math", "sqrt exp log sin cos")
ITERATING_FUNCTIONS = _names("builtins", "zip enumerate reversed")
CONSTANTS = (
    _names("tensorflow", "float16 float32 float64 int32 int64 uint8 bool string newaxis")
    | _names("math", "pi e inf")
    | _names("numpy", "pi e inf newaxis")
)

# All the state of these is in variables, unless the program changes a setting.
LAYERS = _names("keras", "Input") | _names(
    "keras.layers",
    """Input Dense Conv1D Conv2D Embedding Activation ReLU Softmax Flatten LayerNormalization MaxPooling1D
    MaxPooling2D GlobalAveragePooling1D GlobalAveragePooling2D""",
)
SEQUENTIAL = _names("keras", "Sequential models.Sequential")
OPTIMIZERS = _names("keras.optimizers", "SGD Adam AdamW RMSprop Adagrad")
VARIABLE_LISTS = ("trainable_variables", "trainable_weights")
# None of these changes a setting of a layer or an optimizer, or hands out a part that could.
KERAS_MEMBERS = (
    *VARIABLE_LISTS,
    *("get_weights", "set_weights", "save_weights", "load_weights", "summary", "count_params"),
    "apply_gradients",
)
ASSIGNMENTS = ("assign", "assign_add", "assign_sub")
LOOKUPS = ("get", "items", "keys", "values")
TRACED_METHODS = (*ASSIGNMENTS, *LOOKUPS, "watch", "gradient", "apply_gradients")
TRACED_CONTEXTS = _names("tensorflow", "GradientTape name_scope")
FUNCTION_OPTIONS = _names("tensorflow", "TensorSpec")
# These need no rule of their own: they are understood if their parts are.
SYNTAX = (
    *(cst.SimpleStatementLine, cst.Expr, cst.Assign, cst.AugAssign, cst.Return, cst.Pass, cst.Assert),
    *(cst.With, cst.For, cst.While, cst.ListComp, cst.If, cst.IfExp, cst.BooleanOperation, cst.Comparison),
    *(cst.BinaryOperation, cst.UnaryOperation, cst.Subscript, cst.Tuple, cst.List, cst.Dict),
    *(cst.BaseNumber, cst.SimpleString, cst.ConcatenatedString, cst.Ellipsis),
)

# Any other special method lets an object of the program's pass for a tensor, a number or a container.
SPECIAL_METHODS = ("__init__", "__post_init__", "__call__", "__repr__", "__str__", "__enter__", "__exit__")
SPECIAL_ATTRIBUTES = ("__name__", "__version__", "__file__")

# Around a call, these neither catch an error nor change what is traced.
CALLING_CONTEXTS = TRACED_CONTEXTS | {"builtins.open", "tensorflow.device", "tempfile.TemporaryDirectory"}
# Through these, a program can reach an object without naming it, so that the source no longer shows its uses.
REFLECTION = re.compile(
    r"builtins\.(getattr|setattr|delattr|vars|globals|locals|exec|eval|__import__)$"
    r"|(importlib|inspect|gc|runpy|mock|unittest\.mock|__main__|sys\.modules|sys\._getframe)\b"
)
ANY_SWITCH = re.compile(r"(tensorflow|keras)\b.*\.(experimental_)?(set|enable|disable|run_functions)_\w+$")
# ANY_SWITCH matches the process-wide settings of TensorFlow and Keras. These ones affect no understood trace.
SWITCHES = (
    *("set_seed", "set_random_seed", "set_memory_growth", "set_visible_devices", "set_verbosity"),
    *("set_inter_op_parallelism_threads", "set_intra_op_parallelism_threads"),
)
