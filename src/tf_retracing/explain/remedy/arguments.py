"""The remedy for a function whose arguments keep changing, with an action for each such argument."""

from collections.abc import Sequence

from tf_retracing.explain.builds import calls_of
from tf_retracing.explain.causes import Cause
from tf_retracing.explain.changes import SEQUENCES, Variation, find_changes, holds_python_values
from tf_retracing.explain.faults import Fault
from tf_retracing.explain.remedy import python_values
from tf_retracing.explain.remedy.actions import (
    ONE_MODEL,
    PAD_INPUTS,
    Action,
    AsTensor,
    ByHand,
    Cast,
    DropXla,
    FreeSizes,
    MakeOnce,
    Remedy,
    XlaSwitch,
    by_hand,
)
from tf_retracing.explain.remedy.signature import calls_to_accept, input_signature
from tf_retracing.recording import PER_REPLICA, Argument, Build, Function, Kind, Origin

_MANY_VALUES = 3  # An argument with fewer values is a setting, and each value deserves its own graph.
_ITERATORS = ("zip", "map", "filter", "enumerate", "generator", "list_iterator")
_RESTRUCTURE = "The cure is to restructure the step, which is no local edit."
_REASONS_AND_CASES = {
    Cause.SHAPE: ("Each new shape needs a new graph.", "batch_shapes"),
    Cause.DTYPE: ("Each new dtype needs a new graph.", "batch_shapes"),
    Cause.PYTHON_VALUE: (
        "A Python value is built into the graph, so each new value needs a new one.",
        "python_scalars",
    ),
    Cause.OBJECT_IDENTITY: (
        "A Python object matches a graph only while the traced one is alive and equal to it.",
        "python_objects",
    ),
    Cause.STRUCTURE: (
        "Each new length, set of keys or type of container needs a new graph.",
        "optimizer_args",
    ),
    Cause.VARIABLE: ("Variables that differ in shape or dtype each need their own graph.", "model_addition"),
}


def changing_arguments(fault: Fault, function: Function, builds: Sequence[Build]) -> Remedy:
    """Return the remedy for a function that retraces because of its arguments."""
    if fault.cause == Cause.VARIABLE and function.origin is Origin.OPTIMIZER:
        return by_hand(
            "This optimizer traces its update once for each variable, and then no more. The lists "
            "of gradients and variables are not the cause.",
            "optimizer_args",
            "Put the whole training step, apply_gradients included, in one tf.function.",
            _RESTRUCTURE,
        )
    if fault.cause == Cause.UNKNOWN:
        return by_hand(
            "Nothing that the recorder can read in the arguments explains these traces.",
            None,
            "Check whether the calls are made in different graphs, device scopes or distribution strategies, "
            "or pass an object with a tracing type of its own.",
            "The cause isn't known.",
        )
    actions = actions_for(_changes_to_cure(fault.changes), fault, function, builds)
    return Remedy(_REASONS_AND_CASES[fault.cause][0], _case(fault, function, actions), tuple(actions))


def actions_for(
    changes: Sequence[Variation], fault: Fault, function: Function, builds: Sequence[Build]
) -> list[Action]:
    """Return the actions that stop the changes from retracing, in the order of the changes."""
    found = [_action(change, changes, fault, function) for change in changes if change.cause != Cause.SHAPE]
    # A list of numbers may vary in both length and values. Both changes give the same action.
    actions = [action for index, action in enumerate(found) if action not in found[:index]]
    lists = {action.path for action in actions if isinstance(action, AsTensor) and action.is_list}
    has_resized_list = any(change.path in lists and _varies_in_length(change) for change in changes)
    if has_resized_list or any(change.cause == Cause.SHAPE for change in changes):
        position = 0 if changes[0].cause == Cause.SHAPE else len(actions)
        actions.insert(position, _free_sizes(fault, function, builds, actions))
    return actions + _drop_xla(actions) if function.jit_compile else actions


def _changes_to_cure(changes: Sequence[Variation]) -> list[Variation]:
    """Return the main change, and any other that would still cause retraces once the main one is cured."""
    main, *others = changes
    others = [change for change in others if len(change.texts) >= _MANY_VALUES]
    others = [change for change in others if change.cause != Cause.UNKNOWN]
    # The action for a container whose structure changes also covers its items.
    items = tuple(f"{change.path}[" for change in (main, *others) if change.cause == Cause.STRUCTURE)
    return [main, *(change for change in others if not change.path.startswith(items))]


def _action(change: Variation, changes: Sequence[Variation], fault: Fault, function: Function) -> Action:
    match change.cause:
        case Cause.DTYPE:
            return Cast(change.path, _common_dtypes(set(change.texts)))
        case Cause.OBJECT_IDENTITY:
            return _for_object(change, fault, function)
        case Cause.VARIABLE:
            words = (
                "Pass all the variables together in one call, or pass their values as tensors under an "
                "input_signature."
            )
            return ByHand(words, _RESTRUCTURE)
        case Cause.STRUCTURE:
            # A list of numbers that changes in length is treated as a Python value that changes.
            values = (other for other in (*changes, *fault.changes) if other.cause == Cause.PYTHON_VALUE)
            twin = next((other for other in values if other.path == change.path), None)
            if not (twin and all(map(_can_be_one_tensor, change.nodes))):
                return ByHand(
                    f"Give {change.path or 'the arguments'} the same structure on every call. Turn a list "
                    "that grows into one tensor with tf.stack, or tf.ragged.stack if its items differ in "
                    "size, and give that dimension as None in an input_signature.",
                    "The function would have to take one tensor in place of a container, which is a rewrite.",
                )
            change = twin
    action = python_values.action_for(change, fault.culprits)
    if isinstance(action, AsTensor) and action.is_used_by_python and function.origin is Origin.LIBRARY:
        words = f"The library needs {change.path} as a Python value, so keep to a few different ones."
        return ByHand(words, "The function is a library's own.")
    return action


def _can_be_one_tensor(node: Argument) -> bool:
    return node.kind is not Kind.CONTAINER or holds_python_values(node)


def _common_dtypes(seen: set[str]) -> tuple[str, ...]:
    """Return two dtypes to cast the seen ones to: the usual choice, and then a wider one."""
    if any("float" in dtype for dtype in seen):
        return "float32", "float64"
    return ("int64", "float32") if seen & {"int64", "uint32", "uint64"} else ("int32", "int64")


def _for_object(change: Variation, fault: Fault, function: Function) -> Action:
    path, kind = change.path, change.nodes[0].type_name
    if function.origin is Origin.KERAS and kind == "generator":
        words = (
            "Upgrade Keras to 3.7 or newer. Before that, train_on_batch and test_on_batch trace on every "
            "call."
        )
        return ByHand(words, "The function is Keras's own.")
    if kind in _ITERATORS:
        words = f"Pass list({path}), which is matched by its items. A {kind} can't be used twice."
        if kind == "zip":
            words += " If it holds Keras variables, pass the other items alone and zip inside the function."
        return ByHand(words, f"Only you know whether {path} may be read to its end before the call.")
    has_new_weights = len({build.variables for build in fault.culprits}) > max(len(change.texts) / 2, 1)
    is_function = kind in ("function", "method", "partial")
    if has_new_weights and not is_function:
        words = (
            f"Build {path} once, outside the loop. To start afresh, assign to its variables, as with "
            "set_weights(), and reset its optimizer's state likewise."
        )
        return ByHand(words, ONE_MODEL)
    return MakeOnce(path, is_function, change.nodes[0].is_model)


def _varies_in_length(change: Variation) -> bool:
    shapes = {python_values.list_shape(node) for node in change.nodes if node.type_name in SEQUENCES}
    return None in shapes or len(shapes) > 1


def _free_sizes(
    fault: Fault, function: Function, builds: Sequence[Build], others: Sequence[Action]
) -> Action:
    """Return the action for sizes that vary. Its signature assumes that the `others` actions are applied."""
    if function.origin is Origin.KERAS:
        words = "Give the model inputs of one rank, padded to a few fixed sizes, and mask the padding."
        return ByHand(words, "The function is Keras's own.")
    if library := _wrapping_library(function, fault):
        return ByHand(PAD_INPUTS, f"It is {library} that makes the tf.function, and not your code.")
    calls = calls_to_accept(function, fault.culprits, builds)
    converted = [action for action in others if isinstance(action, AsTensor | Cast)]
    varied = find_changes(calls_of(fault.culprits))
    paths = {action.path for action in converted if isinstance(action, AsTensor)}
    resized = (change for change in varied if change.cause == Cause.SHAPE or change.path in paths)
    axes = {change.path: found for change in resized if (found := _varying_axes(change))}
    is_distributed = function.is_forwarded or _is_distributed(calls[0])
    is_known = len(converted) == len(others) and all(
        action.dtypes and not (isinstance(action, AsTensor) and (action.is_ragged or action.may_be_none))
        for action in converted
    )
    signature = None
    if is_known and not (is_distributed or function.jit_compile):
        dtypes = {action.path: action.dtypes[0] for action in converted}
        signature = input_signature(function, python_values.with_tensors(calls, dtypes))
    return FreeSizes(function, axes, signature, is_distributed)


def _wrapping_library(function: Function, fault: Fault) -> str | None:
    """Name the library that both wrote the function and calls it, so that its user can change neither."""
    return fault.culprits[0].library if function.origin is Origin.LIBRARY else None


def _varying_axes(change: Variation) -> set[int]:
    """Return the axes that vary, by both positive and negative index. If the rank varies, all axes do."""
    shapes = [
        node.shape if node.kind is Kind.TENSOR else python_values.list_shape(node) for node in change.nodes
    ]
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes) or len(set(map(len, known))) > 1:
        rank = max(map(len, known), default=2)
        return set(range(-rank, rank))
    axes = {axis for axis, sizes in enumerate(zip(*known, strict=True)) if len(set(sizes)) > 1}
    return axes | {axis - len(known[0]) for axis in axes}


def _is_distributed(node: Argument) -> bool:
    return node.type_name == PER_REPLICA or any(_is_distributed(child) for _, child in node.children)


def _drop_xla(actions: Sequence[Action]) -> list[Action]:
    """Return the action that turns XLA off, if sizes vary or may.

    XLA compiles for each size, even where one graph takes them all.
    """
    if any(isinstance(action, FreeSizes) for action in actions):
        return [DropXla(XlaSwitch.FUNCTION)]
    counts = tuple(
        action.path
        for action in actions
        if isinstance(action, AsTensor)
        and action.types == {"int"}
        and "float" not in "".join(action.dtypes[:1])
    )
    return [DropXla(XlaSwitch.FUNCTION, sized_by=counts, is_needed=False)] if counts else []


def _case(fault: Fault, function: Function, actions: Sequence[Action]) -> str:
    first = actions[0]
    if fault.cause == Cause.SHAPE and function.jit_compile:
        return "xla_shapes"
    if isinstance(first, FreeSizes) and first.is_distributed:
        return "distributed_step"
    if function.origin is Origin.SAVED_MODEL and any(isinstance(action, FreeSizes) for action in actions):
        return "saved_model"
    if isinstance(first, ByHand) and first.why_no_edit == ONE_MODEL:
        return "rebuilt_model"
    return "python_scalars" if isinstance(first, AsTensor) else _REASONS_AND_CASES[fault.cause][1]
