"""Finds the private parts of TensorFlow that the recorder hooks, on whichever version is installed."""

import importlib
import inspect
import sys
from dataclasses import dataclass
from typing import Any

from tf_retracing.errors import UsageError

FUNCTION_PACKAGE = "tensorflow.python.eager.polymorphic_function"
_FRAMEWORK = "tensorflow.python.framework"
# The local variable that holds the key during a cache lookup: its name from 2.12 on, and in 2.11.
KEY_NAMES = ("lookup_func_type", "lookup_func_key")


class UnsupportedTensorFlowError(UsageError):
    """TensorFlow's internals are not where the recorder expects them, so it can't see traces."""


@dataclass(frozen=True)
class Internals:
    """The objects whose attributes the recorder replaces."""

    tracer: Any  # Has _create_concrete_function, which runs on every cache miss and on no hit.
    concrete_function: Any  # Has _call_flat, which runs every graph.
    function: type  # The class of what tf.function returns.
    variable_maker: type  # The metaclass of variables.
    gradient_builders: tuple[Any, ...]  # Each has _forward_and_backward_functions, for an eager tape.
    autograph: Any  # Has _convert_actual, which converts one function or finds it in a cache.
    func_graph: Any  # Has _create_op_internal, which makes every operation of a trace.
    tensor_util: Any  # Has make_tensor_proto, which copies a value into a constant.
    registry: Any  # Has lookup, which finds an operation's gradient.
    # These functions do much of a trace's work, and never call the user's code.
    leaf_functions: tuple[tuple[Any, str], ...]
    logging: Any
    traceback_utils: Any


def find_internals() -> Internals:
    """Import TensorFlow and locate the hook points, or raise UnsupportedTensorFlowError."""
    importlib.import_module("tensorflow")
    try:
        tracer = _first_module("tracing_compilation", "tracing_compiler")
        graphs = _first_module("concrete_function", "monomorphic_function")
        internals = Internals(
            tracer=getattr(tracer, "TracingCompiler", tracer),
            concrete_function=graphs.ConcreteFunction,
            function=_first_module("polymorphic_function").Function,
            variable_maker=importlib.import_module("tensorflow.python.ops.variables").VariableMetaclass,
            gradient_builders=(
                graphs._FirstOrderTapeGradientFunctions,
                graphs._HigherOrderTapeGradientFunctions,
            ),
            autograph=importlib.import_module("tensorflow.python.autograph.impl.api"),
            func_graph=importlib.import_module(f"{_FRAMEWORK}.func_graph").FuncGraph,
            tensor_util=importlib.import_module(f"{_FRAMEWORK}.tensor_util"),
            registry=importlib.import_module(f"{_FRAMEWORK}.registry").Registry,
            leaf_functions=_leaf_functions(),
            logging=_first_module("polymorphic_function").logging,
            traceback_utils=importlib.import_module("tensorflow.python.util.traceback_utils"),
        )
        inspect.signature(internals.tracer._create_concrete_function)
        inspect.signature(internals.autograph._convert_actual)
        inspect.signature(internals.func_graph._create_op_internal)
        inspect.signature(internals.tensor_util.make_tensor_proto)
        for builder in internals.gradient_builders:
            inspect.signature(builder._forward_and_backward_functions)
        run_parameters = list(inspect.signature(internals.concrete_function._call_flat).parameters)
        lookup = internals.tracer._maybe_define_function.__code__
    except (ImportError, AttributeError, TypeError) as error:
        raise _unsupported(error) from error
    # A trial trace would be a surer check, but it would start the runtime before the program configures it.
    if "_create_concrete_function" not in lookup.co_names or not set(KEY_NAMES) & set(lookup.co_varnames):
        raise _unsupported("its cache lookup has changed")
    if run_parameters[2:] not in (["captured_inputs"], ["captured_inputs", "cancellation_manager"]):
        raise _unsupported("the way it runs a graph has changed")
    return internals


def _leaf_functions() -> tuple[tuple[Any, str], ...]:
    """Return the holder and name of each leaf function. Only speed depends on them, so any may be missing."""
    variable = importlib.import_module("tensorflow.python.ops.resource_variable_ops").BaseResourceVariable
    dependencies = importlib.import_module(f"{_FRAMEWORK}.auto_control_deps").AutomaticControlDependencies
    return (
        (importlib.import_module(f"{_FRAMEWORK}.op_def_library"), "_apply_op_helper"),
        (importlib.import_module(f"{_FRAMEWORK}.constant_op"), "_constant_impl"),
        (dependencies, "__exit__"),
        (variable, "_read_variable_op"),
        (variable, "_lazy_read"),
    )


def is_eager() -> bool:
    """Return whether a call of a graph runs it, rather than adding an operation to a graph being traced."""
    return bool(sys.modules["tensorflow"].executing_eagerly())


def _unsupported(reason: object) -> UnsupportedTensorFlowError:
    version = importlib.import_module("tensorflow").__version__
    return UnsupportedTensorFlowError(
        f"tf-retracing can't record traces on TensorFlow {version}, whose internals have moved ({reason}). "
        "Upgrade tf-retracing, or use a TensorFlow from 2.11 to 2.22."
    )


def _first_module(*names: str) -> Any:
    """Import the first of these modules that exists in this version of TensorFlow."""
    for name in names:
        try:
            return importlib.import_module(f"{FUNCTION_PACKAGE}.{name}")
        except ModuleNotFoundError:
            continue
    raise ImportError(f"no module {FUNCTION_PACKAGE}.{names[0]}")
