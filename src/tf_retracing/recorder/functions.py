"""Works out what a `tf.function` object wraps, who made it, and what it has traced before."""

import functools
import inspect
import types
from typing import Any

from tf_retracing.recorder.arguments import ArgumentReader
from tf_retracing.recorder.callers import KERAS_MODULES, Callers, file_of, is_users, site_at
from tf_retracing.recording import Function, Maker, Origin

_MAX_WRAPPERS = 50
_MAX_NAME = 80


def describe_function(
    function: Any, callers: Callers, reader: ArgumentReader, maker: Maker | None
) -> Function:
    """Describe a `tf.function`, or the tracer that TensorFlow uses in place of one."""
    forwarded_to = _forwarded_to(function)
    function = function if forwarded_to is None else forwarded_to
    wrapped = function.python_function if callers.dataset_function is None else callers.dataset_function
    target, owner = unwrap(wrapped)
    is_plain = isinstance(target, types.FunctionType)
    if is_plain:
        name, module = plain_name(target), str(target.__globals__.get("__name__"))
        source = site_at(file_of(target.__code__, target.__globals__), target.__code__.co_firstlineno)
    else:
        name, module, source = type(target).__name__, str(type(target).__module__), None
    is_own = source is not None and is_users(source.file, module)
    origin = _origin(name, module, is_own, callers)
    if origin is Origin.PFOR:
        name = "pfor"
    elif origin is Origin.SAVED_MODEL:
        name = f"{name} (loaded SavedModel)"
    elif origin is Origin.KERAS and callers.model_call:
        name = callers.model_call.name
    positional, varargs = parameter_names(function)
    is_method = type(owner).__name__ == "TfMethodTarget"
    holder = owner.target if is_method else target if owner is None else owner
    return Function(
        name=name[:_MAX_NAME],
        definition=(source, target.__qualname__ if is_plain else name),
        origin=origin,
        source=source if is_own else None,
        is_method=is_method,
        wraps_model=any(_is_keras_model(base) for base in type(holder).__mro__),
        jit_compile=bool(getattr(function, "_jit_compile", False)),
        reduce_retracing=bool(getattr(function, "_reduce_retracing", False)),
        positional=positional,
        varargs=varargs,
        defaults=tuple((key, reader.from_value(value)) for key, value in _defaults(target).items()),
        is_forwarded=forwarded_to is not None,
        maker=maker,
    )


def plain_name(function: types.FunctionType) -> str:
    """Return a function's name with its class, but without the functions that enclose it."""
    return function.__qualname__.rpartition("<locals>.")[2]


def describe_graph(concrete: Any) -> Function:
    """Describe a graph that XLA compiled and that was called directly, not through a `tf.function`."""
    name = str(concrete.graph.name)[:_MAX_NAME]
    positional = tuple(getattr(concrete, "_arg_keywords", None) or ())
    return Function(name, (None, name), Origin.LIBRARY, jit_compile=True, positional=positional)


def has_traced(function: Any) -> bool:
    """Return whether a `tf.function` has traced before, perhaps before the recording began."""
    count = getattr(function, "experimental_get_tracing_count", None)
    return bool(count and count())


def newest_key(function: Any) -> Any:
    """Return the FunctionType of a function's latest trace, or None."""
    holders = (
        getattr(function, "_no_variable_creation_fn", None),
        getattr(function, "_variable_creation_fn", None),
    )
    for holder in (function, *holders):
        if keys := getattr(getattr(holder, "_function_cache", None), "_primary", None):
            key = next(reversed(keys))
            return key[1] if isinstance(key, tuple) else key.function_type
    return None


def _forwarded_to(function: Any) -> Any:
    """Return `f` if this is the wrapper that `strategy.run(f)` traces in place of the `tf.function` f."""
    wrapper = function.python_function
    if getattr(wrapper, "__module__", None) == "tensorflow.python.distribute.mirrored_run":
        return inspect.getclosurevars(wrapper).nonlocals.get("fn")
    return None


def _is_keras_model(base: type) -> bool:
    return base.__name__ == "Model" and str(base.__module__).startswith(KERAS_MODULES)


def unwrap(target: Any) -> tuple[Any, Any]:
    """Return the callable under all decorators, partials and bindings, and the object that it is bound to."""
    owner = None
    for _ in range(_MAX_WRAPPERS):
        if isinstance(target, types.MethodType):
            target, owner = target.__func__, target.__self__
        elif isinstance(target, functools.partial):
            target = target.func
        elif (inner := inspect.getattr_static(target, "__wrapped__", None)) is not None and callable(inner):
            target = inner
        else:
            break
    return target, owner


def _origin(name: str, module: str, is_own: bool, callers: Callers) -> Origin:
    if callers.dataset_function is not None:
        return Origin.DATASET
    if is_own:
        return Origin.USER
    if module.startswith("tensorflow.python.ops.parallel_for"):
        return Origin.PFOR
    if name == "restored_function_body":
        return Origin.SAVED_MODEL
    if name.endswith("_update_step_xla"):
        return Origin.OPTIMIZER
    return Origin.KERAS if callers.model_call and module.startswith(KERAS_MODULES) else Origin.LIBRARY


def parameter_names(function: Any) -> tuple[tuple[str, ...], str | None]:
    """Return the names of a `tf.function`'s positional parameters, and the name of its *args."""
    signature = getattr(function, "_function_type", None) or getattr(function, "polymorphic_type", None)
    if signature is None:
        spec = function._function_spec
        return tuple(spec.arg_names), spec.fullargspec.varargs
    parameters = signature.parameters.values()
    positional = tuple(p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD))
    return positional, next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), None)


def _defaults(target: Any) -> dict[str, Any]:
    if not isinstance(target, types.FunctionType):
        return {}
    names = target.__code__.co_varnames[: target.__code__.co_argcount]
    defaults = zip(reversed(names), reversed(target.__defaults__ or ()), strict=False)
    return {**dict(defaults), **(target.__kwdefaults__ or {})}
