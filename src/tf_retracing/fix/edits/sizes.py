"""Changes the reads of a static size that will be None, such as `x.shape[0]`, to `tf.shape(x)[0]`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import libcst as cst

from tf_retracing.fix.edits.derived import as_path, derived_names, mentions
from tf_retracing.fix.source import Draft, SourceFile
from tf_retracing.fix.source.file import Definition, code, find, last_name

# The varying axes of each argument, such as {"x": {0, -2}}. Each is counted from the front and from the back.
Axes = Mapping[str, set[int]]
_WANT_STATIC_SHAPE = ("ensure_shape", "TensorShape", "TensorSpec")


@dataclass(frozen=True)
class TracedBody:
    """A traced function, or a helper that only it calls."""

    definition: Definition
    axes: Axes
    derived: set[str]  # The variables that may hold a tensor of varying shape.


def bodies(file: SourceFile, definition: Definition, axes: Axes) -> list[TracedBody]:
    """Return a function, and the helpers that only it calls and to which it passes a varying tensor."""
    parameters = {path.replace(".", "[").partition("[")[0] for path in axes}
    found = [TracedBody(definition, axes, derived_names(file, definition, parameters))]
    for body in found:
        for call in find(body.definition.body, cst.Call):
            helper = _helper(file, call, [caller.definition for caller in found])
            if helper and (passed := dict(_passed(file, call, helper, body.derived))):
                own = {name: body.axes[text] for name, text in passed.items() if text in body.axes}
                found.append(TracedBody(helper, own, derived_names(file, helper, passed)))
    return found


def make_sizes_dynamic(
    draft: Draft, body: TracedBody, usual_axes: set[int] | None
) -> tuple[set[cst.CSTNode], set[str]]:
    """Read a function's varying sizes with `tf.shape`. Return the nodes and names that now hold one.

    A tensor that is computed from an argument is taken to vary in `usual_axes`, or in all if that is None.
    """
    file = draft.file
    sizes: set[cst.CSTNode] = set()
    names: set[str] = set()

    def varies(tensor: cst.BaseExpression, axis: int) -> bool:
        known = body.axes.get(as_path(tensor))
        if known is not None and not (usual_axes is None and _is_reassigned(file, tensor)):
            return axis in known
        return mentions(file, tensor, body.derived) and (usual_axes is None or axis in usual_axes)

    def dynamic_shape(tensor: cst.BaseExpression) -> str:
        return f"{draft.tensorflow(tensor)}.shape({code(tensor)})"

    for node in find(body.definition.body, cst.BaseExpression):
        parent = file.parents[node]
        if isinstance(node, cst.Call) and code(node.func) == "len" and varies(node.args[0].value, 0):
            sizes.add(node)  # AutoGraph already uses tf.shape for `len`.
        elif (tensor := _tensor_of_shape(node)) is None:
            continue
        elif isinstance(parent, cst.Subscript) and (axis := _index(parent)) is not None:
            if varies(tensor, axis):
                draft.replace(node, dynamic_shape(tensor))
                sizes.add(parent)
        elif isinstance(parent, cst.Assign) and (targets := _unpacked(parent)):
            varying = [varies(tensor, axis) for axis in range(len(targets))]
            if any(varying):
                shapes = [dynamic_shape(tensor) if is_varying else code(node) for is_varying in varying]
                draft.replace(node, ", ".join(f"{shape}[{axis}]" for axis, shape in enumerate(shapes)))
                draft.dynamic_sizes.add(node)
                names.update(
                    target for target, is_varying in zip(targets, varying, strict=True) if is_varying
                )
        elif _is_given_to_tensorflow(file, parent) and mentions(file, tensor, body.derived):
            draft.replace(node, dynamic_shape(tensor))
            draft.dynamic_sizes.add(node)
    draft.dynamic_sizes |= sizes
    return sizes, names


def _tensor_of_shape(node: cst.CSTNode) -> cst.BaseExpression | None:
    """Return `x` for `x.shape` or `x.get_shape()`, with or without `.as_list()`, and otherwise None."""
    match node:
        case cst.Attribute(attr=cst.Name("shape")):
            return node.value
        case cst.Call(func=cst.Attribute(attr=cst.Name("get_shape"), value=tensor)):
            return tensor
        case cst.Call(func=cst.Attribute(attr=cst.Name("as_list"), value=shape)):
            return _tensor_of_shape(shape)
    return None


def _index(node: cst.Subscript) -> int | None:
    text = "".join(code(element) for element in node.slice).strip()
    return int(text) if text.removeprefix("-").isdigit() else None


def _unpacked(assignment: cst.Assign) -> list[str]:
    """Return the targets of an assignment such as `rows, width = ...`, or nothing for any other kind."""
    target = assignment.targets[0].target
    elements = target.elements if isinstance(target, cst.Tuple | cst.List) else ()
    is_plain = len(elements) > 1 and all(isinstance(element, cst.Element) for element in elements)
    return [code(element.value) for element in elements] if is_plain else []


def _is_given_to_tensorflow(file: SourceFile, parent: cst.CSTNode) -> bool:
    """Return whether a whole shape goes to an operation that accepts a tensor, as in `tf.zeros(x.shape)`."""
    call = file.parents[parent] if isinstance(parent, cst.Arg) else None
    if not isinstance(call, cst.Call) or last_name(call.func) in _WANT_STATIC_SHAPE:
        return False
    return file.imported_name(call.func).startswith("tensorflow.")


def _is_reassigned(file: SourceFile, tensor: cst.BaseExpression) -> bool:
    return isinstance(tensor, cst.Name) and len(file.bindings(tensor.value, tensor)) > 1


def _helper(file: SourceFile, call: cst.Call, callers: list[Definition]) -> cst.FunctionDef | None:
    """Return the function that a call names, if it is defined once in this file and only `callers` use it."""
    name = last_name(call.func)
    if code(call.func) not in (name, f"self.{name}"):
        return None
    helpers = [function for function in find(file.module, cst.FunctionDef) if function.name.value == name]
    if len(helpers) != 1 or any(file.is_inside(helpers[0], caller) for caller in callers):
        return None
    uses = [use for use in find(file.module, cst.Name) if use.value == name and use is not helpers[0].name]
    is_private = all(any(file.is_inside(use, caller) for caller in callers) for use in uses)
    return helpers[0] if is_private else None


def _passed(
    file: SourceFile, call: cst.Call, helper: cst.FunctionDef, derived: set[str]
) -> Iterator[tuple[str, str]]:
    """Yield each of a helper's parameters that gets a varying tensor, with the caller's text for it."""
    parameters = [
        parameter.name.value for parameter in helper.params.params if parameter.name.value != "self"
    ]
    for index, argument in enumerate(call.args):
        if mentions(file, argument.value, derived) and (argument.keyword or index < len(parameters)):
            yield argument.keyword.value if argument.keyword else parameters[index], code(argument.value)
