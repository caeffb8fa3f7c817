"""Finds what a trace reads that the rest of the program can change, which a shared graph wouldn't notice."""

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from tf_retracing.fix.safety.effects import CHANGING_METHODS, builds_its_object, targets_in
from tf_retracing.fix.safety.order import Order, scope_of
from tf_retracing.fix.safety.traced import Piece, TracedSource, quoted, root_of
from tf_retracing.fix.source import SourceFile
from tf_retracing.fix.source.file import LOOPS, code, find, last_name
from tf_retracing.recording.calls import Holds

_GLOBAL_SETTERS = (
    *("set_seed", "set_random_seed", "set_floatx", "set_epsilon", "set_global_policy", "set_learning_phase"),
    *("set_image_data_format", "set_global_generator"),
)
_VIEWS = ("T", "flat", "reshape", "ravel", "view", "get", "values", "items")
_ALIAS_STEPS = 3
_READERS = ("len", "print", "sum", "min", "max", "sorted", "zip", "enumerate", "list", "dict", "tuple", "str")


_Change = tuple[str, SourceFile, cst.CSTNode]  # What is read, and the code that can change it.


class _Reads(NamedTuple):
    attributes: dict[str, str]  # The text that reads each, by its last name.
    items: dict[str, str]  # By the key.
    containers: dict[str, str]  # Lists, dicts and arrays, by their last name.
    models: dict[str, str]  # Objects of TensorFlow's or Keras's, likewise.


def state_assumptions(source: TracedSource) -> Iterator[str]:
    found: dict[str, str] = {}
    order = Order(source)
    for read, file, change in [*_rebound_names(source, order), *_changed_objects(source, order)]:
        found.setdefault(read, quoted(file, _whole_change(file, change)))
    for read, line in found.items():
        yield f"{read} never changes between calls, as {line} could make it."


def _rebound_names(source: TracedSource, order: Order) -> Iterator[_Change]:
    for piece in source.pieces:
        file = piece.file
        for name in (each for each in file.variables(piece.node.body) if not piece.is_local(each)):
            bindings = file.bindings(name.value, name)
            for binding in (each for each in bindings if not file.is_inside(each, piece.node)):
                if file.is_inside(piece.node, scope_of(file, binding)):
                    # A loop that defines the function anew gives each definition its own graphs.
                    loops = [each for each in file.ancestors(binding) if isinstance(each, LOOPS)]
                    is_only = len(bindings) == 1 and all(file.is_inside(piece.node, each) for each in loops)
                    is_fixed = is_only or order.precedes_calls_in_its_scope(file, binding)
                else:
                    is_fixed = order.precedes_calls(file, binding)
                if not (is_fixed or isinstance(binding, cst.Import | cst.ImportFrom)):
                    yield name.value, file, binding


def _changed_objects(source: TracedSource, order: Order) -> Iterator[_Change]:
    """By name alone, since any variable may be another name for the same object."""
    reads = _reads(source)
    _add_aliases(source, reads.containers)
    for file, node in source.nodes(cst.CSTNode):
        if read := _changed_by(source, file, node, reads):
            # What the trace itself changes counts as its side effect.
            is_traced = any(
                piece.file is file and file.is_inside(node, piece.node) for piece in source.pieces
            )
            if not (is_traced or builds_its_object(file, node) or order.precedes_calls(file, node)):
                yield read, file, node


def _add_aliases(source: TracedSource, containers: dict[str, str]) -> None:
    """Other names for a container, for a view of it, and for its items."""
    flows: list[tuple[cst.CSTNode, cst.CSTNode]] = []
    for _, node in source.nodes(cst.CSTNode):
        if isinstance(node, cst.Assign):
            flows += [(each.target, node.value) for each in node.targets]
        elif isinstance(node, cst.For):
            flows.append((node.target, node.iter))
    for _ in range(_ALIAS_STEPS):
        for target, value in flows:
            if (read := containers.get(last_name(target) or "")) and (name := last_name(value)):
                containers.setdefault(name, read)
            elif read := _container_in(value, containers):
                for name in filter(None, map(last_name, targets_in(target))):
                    containers.setdefault(name, read)


def _reads(source: TracedSource) -> _Reads:
    reads = _Reads({}, {}, {}, {})
    for piece in source.pieces:
        for node in piece.nodes(cst.BaseExpression):
            root = root_of(node)
            if not isinstance(root, cst.Name) or _is_no_state(piece, root):
                continue
            is_local = node is root and piece.is_local(root)
            if piece.holds(node) in (Holds.CONTAINER, Holds.ARRAY) and not is_local:
                reads.containers.setdefault(last_name(node) or "", code(node))
            elif piece.holds(node) is Holds.TENSORFLOW:
                reads.models.setdefault(last_name(node) or "", code(node))
            if isinstance(node, cst.Attribute):
                reads.attributes.setdefault(node.attr.value, code(node))
            elif key := _key(node):
                reads.items.setdefault(key, code(node))
    return reads


def _is_no_state(piece: Piece, root: cst.Name) -> bool:
    """A tensor, a package, or a container that is an argument.

    TensorFlow looks into the outermost function's containers on every call, and a helper's are its caller's.
    """
    is_package = piece.file.imported_name(root).partition(".")[0] in ("tensorflow", "numpy", "math")
    own_parameters = [each.name.value for each in find(piece.node.params, cst.Param)]
    is_argument = root.value in own_parameters and piece.holds(root) is Holds.CONTAINER
    return is_package or is_argument or piece.holds(root) in (Holds.FLOATS, Holds.TENSOR)


def _key(node: cst.CSTNode) -> str | None:
    match node:
        case cst.Subscript(slice=[cst.SubscriptElement(slice=cst.Index(value=cst.SimpleString() as key))]):
            return key.raw_value
    return None


def _changed_by(source: TracedSource, file: SourceFile, node: cst.CSTNode, reads: _Reads) -> str | None:
    """What is read, if this node can change it."""
    match node:
        case cst.AssignTarget() | cst.AugAssign() | cst.AnnAssign() | cst.Del() | cst.For():
            changed = (_stored(source, each, node, reads) for each in targets_in(node.target))
            return next(filter(None, changed), None)
        case cst.Global():  # Another module reads it as an attribute.
            return next(filter(None, (reads.attributes.get(each.name.value) for each in node.names)), None)
        case cst.Call() if last_name(node.func) in _GLOBAL_SETTERS:
            return "TensorFlow's own state, such as its seed,"
        case cst.Call(func=cst.Attribute(value=holder, attr=cst.Name("add" | "pop" | "compile"))) if (
            last_name(holder) in reads.models
        ):
            return code(holder)
        case cst.Call(func=cst.Attribute(value=holder, attr=cst.Name(method))) if method in CHANGING_METHODS:
            keys = [each.keyword.value for each in node.args if each.keyword and method == "update"]
            return _container_in(holder, reads.containers) or next(
                filter(None, map(reads.items.get, keys)), None
            )
        case cst.Call(func=cst.Name("setattr")) if reads.attributes or source.keras_settings:
            return "What it reads"
        case cst.Call(func=cst.Name("globals")):
            return "What it reads"
        case cst.Call():
            passed = (reads.containers.get(last_name(each.value) or "") for each in node.args)
            return next((each for each in passed if each and not _only_reads(file, node)), None)
    return None


def _stored(source: TracedSource, target: cst.CSTNode, statement: cst.CSTNode, reads: _Reads) -> str | None:
    if isinstance(target, cst.Attribute):
        name = target.attr.value
        is_setting = name == "trainable" or (name in source.keras_settings and code(target.value) != "self")
        if name in reads.attributes or is_setting:
            return reads.attributes.get(name, code(target))
    if isinstance(target, cst.Subscript):
        if last_name(target.value) == "__dict__" or code(target.value).startswith("vars("):
            return next(iter(reads.attributes.values()), None)
        return reads.items.get(_key(target) or "") or _container_in(target.value, reads.containers)
    return _container_in(target, reads.containers) if isinstance(statement, cst.AugAssign) else None


def _container_in(node: cst.CSTNode, containers: dict[str, str]) -> str | None:
    """The one of which an expression may be a part or a view."""
    match node:
        case cst.Name(value=name):
            return containers.get(name)
        case cst.Attribute(value=inner, attr=cst.Name(name)):
            return containers.get(name) or (_container_in(inner, containers) if name in _VIEWS else None)
        case cst.Subscript(value=inner):
            return _container_in(inner, containers)
        case cst.Call(func=cst.Name("enumerate" | "zip" | "reversed")):
            return next(filter(None, (_container_in(each.value, containers) for each in node.args)), None)
        case cst.Tuple(elements=items) | cst.List(elements=items):
            return next(filter(None, (_container_in(each.value, containers) for each in items)), None)
        case cst.IfExp(body=one, orelse=other) | cst.BooleanOperation(left=one, right=other):
            return _container_in(one, containers) or _container_in(other, containers)
        case cst.Call(func=cst.Attribute(value=inner, attr=cst.Name(name))) if name in _VIEWS:
            return _container_in(inner, containers)
    return None


def _only_reads(file: SourceFile, call: cst.Call) -> bool:
    if code(call.func) in _READERS:
        return True
    name = file.imported_name(root_of(call.func)) and file.imported_name(call.func)
    writes = any(each.keyword and each.keyword.value == "out" for each in call.args)
    writes |= last_name(call.func) in ("shuffle", "copyto", "put", "place", "fill_diagonal", "at")
    return name.partition(".")[0] in ("tensorflow", "numpy", "math", "json") and not writes


def _whole_change(file: SourceFile, node: cst.CSTNode) -> cst.CSTNode:
    holders = (
        each for each in (node, *file.ancestors(node)) if isinstance(each, cst.BaseSmallStatement | cst.Call)
    )
    return next(holders, node)
