"""Finds where a function reads a size that will be None, and has it read when the graph runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import libcst as cst

from tf_retracing.fix.edits.derived import derived_names, mentions
from tf_retracing.fix.source import Draft, SourceFile
from tf_retracing.fix.source.file import Definition, code, find, last_name

Axes = Mapping[str, set[int]]  # For each tensor, as the function names it: from the front and from the back.


@dataclass(frozen=True)
class Body:
    """A traced function, or a helper that only it calls."""

    definition: Definition
    axes: Axes
    derived: set[str]  # The variables that may hold a tensor of varying shape.


def _root_of(path: str) -> str:
    """The parameter that a path starts from."""
    return path.replace(".", "[").partition("[")[0]


def bodies(file: SourceFile, definition: Definition, axes: Axes) -> list[Body]:
    found = [Body(definition, axes, derived_names(file, definition, set(map(_root_of, axes))))]
    for body in found:
        for call in find(body.definition.body, cst.Call):
            helper = _helper(file, call, [each.definition for each in found])
            if helper and (passed := dict(_passed(file, call, helper, body.derived))):
                own = {name: body.axes[text] for name, text in passed.items() if text in body.axes}
                found.append(Body(helper, own, derived_names(file, helper, passed)))
    return found


def read_sizes_late(
    draft: Draft, body: Body, usual_axes: set[int] | None
) -> tuple[set[cst.CSTNode], set[str]]:
    """Returns the expressions and the variables that now hold an integer tensor.

    A tensor that is computed from an argument is taken to vary in `usual_axes`, or in all if that is None.
    """
    file = draft.file
    sizes: set[cst.CSTNode] = set()
    names: set[str] = set()

    def varies(tensor: cst.BaseExpression, axis: int) -> bool:
        known = body.axes.get(code(tensor).replace('"', "'"))
        if known is not None and not (usual_axes is None and _is_reassigned(file, tensor)):
            return axis in known
        return mentions(file, tensor, body.derived) and (usual_axes is None or axis in usual_axes)

    def late(tensor: cst.BaseExpression) -> str:
        return f"{draft.tensorflow(tensor)}.shape({code(tensor)})"

    for node in find(body.definition.body, cst.BaseExpression):
        parent = file.parents[node]
        if isinstance(node, cst.Call) and code(node.func) == "len" and varies(node.args[0].value, 0):
            sizes.add(node)  # AutoGraph already reads it late.
        elif (tensor := _tensor_of_shape(node)) is None:
            continue
        elif isinstance(parent, cst.Subscript) and (axis := _index(parent)) is not None:
            if varies(tensor, axis):
                draft.replace(node, late(tensor))
                sizes.add(parent)
        elif isinstance(parent, cst.Assign) and (targets := _unpacked(parent)):
            is_late = [varies(tensor, axis) for axis in range(len(targets))]
            if any(is_late):
                shapes = [late(tensor) if each else code(node) for each in is_late]
                draft.replace(node, ", ".join(f"{shape}[{axis}]" for axis, shape in enumerate(shapes)))
                draft.late_sizes.add(node)
                names.update(target for target, each in zip(targets, is_late, strict=True) if each)
        elif _is_given_to_tensorflow(file, parent) and mentions(file, tensor, body.derived):
            draft.replace(node, late(tensor))
            draft.late_sizes.add(node)
    draft.late_sizes |= sizes
    return sizes, names


def _tensor_of_shape(node: cst.CSTNode) -> cst.BaseExpression | None:
    """`x`, for `x.shape`, `x.get_shape()` and either with `.as_list()`."""
    match node:
        case cst.Attribute(attr=cst.Name("shape")):
            return node.value
        case cst.Call(func=cst.Attribute(attr=cst.Name("get_shape"), value=tensor)):
            return tensor
        case cst.Call(func=cst.Attribute(attr=cst.Name("as_list"), value=shape)):
            return _tensor_of_shape(shape)
    return None


def _index(node: cst.Subscript) -> int | None:
    text = "".join(code(each) for each in node.slice).strip()
    return int(text) if text.removeprefix("-").isdigit() else None


def _unpacked(assignment: cst.Assign) -> list[str]:
    target = assignment.targets[0].target
    elements = target.elements if isinstance(target, cst.Tuple | cst.List) else ()
    is_plain = len(elements) > 1 and all(isinstance(each, cst.Element) for each in elements)
    return [code(each.value) for each in elements] if is_plain else []


def _is_given_to_tensorflow(file: SourceFile, parent: cst.CSTNode) -> bool:
    """As a whole shape, such as in `tf.zeros(x.shape)`. A check of the static shape stays as it is."""
    call = file.parents[parent] if isinstance(parent, cst.Arg) else None
    if not isinstance(call, cst.Call) or last_name(call.func) in (
        "ensure_shape",
        "TensorShape",
        "TensorSpec",
    ):
        return False
    return file.imported_name(call.func).startswith("tensorflow.")


def _is_reassigned(file: SourceFile, tensor: cst.BaseExpression) -> bool:
    return isinstance(tensor, cst.Name) and len(file.bindings(tensor.value, tensor)) > 1


def _helper(file: SourceFile, call: cst.Call, callers: list[Definition]) -> cst.FunctionDef | None:
    name = last_name(call.func)
    if code(call.func) not in (name, f"self.{name}"):
        return None
    helpers = [each for each in find(file.module, cst.FunctionDef) if each.name.value == name]
    if len(helpers) != 1 or any(file.is_inside(helpers[0], caller) for caller in callers):
        return None
    uses = [
        each for each in find(file.module, cst.Name) if each.value == name and each is not helpers[0].name
    ]
    is_private = all(any(file.is_inside(use, caller) for caller in callers) for use in uses)
    return helpers[0] if is_private else None


def _passed(
    file: SourceFile, call: cst.Call, helper: cst.FunctionDef, derived: set[str]
) -> Iterator[tuple[str, str]]:
    """The helper's parameters that get a varying tensor, each with the caller's text for it."""
    parameters = [each.name.value for each in helper.params.params if each.name.value != "self"]
    for index, argument in enumerate(call.args):
        if mentions(file, argument.value, derived) and (argument.keyword or index < len(parameters)):
            yield argument.keyword.value if argument.keyword else parameters[index], code(argument.value)
