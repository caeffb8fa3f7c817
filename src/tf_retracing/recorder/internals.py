"""Find the private parts of TensorFlow that the recorder hooks, on whichever version is installed."""

import importlib
import inspect
from dataclasses import dataclass
from typing import Any

from tf_retracing.errors import UsageError, require_tensorflow

_PACKAGE = "tensorflow.python.eager.polymorphic_function"


class UnsupportedTensorFlowError(UsageError):
    """TensorFlow's internals are not where the recorder expects them, so it can't see traces."""


@dataclass(frozen=True)
class Internals:
    """The objects whose attributes the recorder replaces."""

    tracer: Any  # Has _create_concrete_function, which runs on every cache miss and on no hit.
    concrete_function: Any  # Has _call_flat, which runs every graph.
    logging: Any
    traceback_utils: Any


def find_internals() -> Internals:
    """Import TensorFlow and locate the hook points, or raise UnsupportedTensorFlowError."""
    require_tensorflow()
    importlib.import_module("tensorflow")
    try:
        tracer = _first_module("tracing_compilation", "tracing_compiler")
        internals = Internals(
            tracer=getattr(tracer, "TracingCompiler", tracer),
            concrete_function=_first_module("concrete_function", "monomorphic_function").ConcreteFunction,
            logging=_first_module("polymorphic_function").logging,
            traceback_utils=importlib.import_module("tensorflow.python.util.traceback_utils"),
        )
        inspect.signature(internals.tracer._create_concrete_function)
        inspect.signature(internals.concrete_function._call_flat)
    except (ImportError, AttributeError, TypeError) as error:
        raise unsupported(error) from error
    return internals


def unsupported(reason: object) -> UnsupportedTensorFlowError:
    """The error for a TensorFlow that the recorder can't follow."""
    version = importlib.import_module("tensorflow").__version__
    return UnsupportedTensorFlowError(
        f"tf-retracing can't record traces on TensorFlow {version}, whose internals have moved ({reason}). "
        "Upgrade tf-retracing, or use a TensorFlow from 2.11 to 2.22."
    )


def _first_module(*names: str) -> Any:
    for name in names:
        try:
            return importlib.import_module(f"{_PACKAGE}.{name}")
        except ModuleNotFoundError:
            continue
    raise ImportError(f"no module {_PACKAGE}.{names[0]}")
