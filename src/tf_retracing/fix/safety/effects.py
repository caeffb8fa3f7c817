"""Finds what a function's Python may do besides building a graph, which would then happen only once."""

import builtins
import re
from collections.abc import Iterator

import libcst as cst

from tf_retracing.fix.safety.traced import Piece, TracedSource, quoted, root_of
from tf_retracing.fix.source import SourceFile
from tf_retracing.fix.source.file import code, find, keyword_argument, last_name
from tf_retracing.recording.calls import Holds

TRACING = re.compile(r"\b(re-?)?trac(e|ing)", re.IGNORECASE)
_PURE_PACKAGES = re.compile(
    r"(tensorflow|keras|tf_keras|numpy|math|itertools|functools|operator|typing|collections)\b"
)
_IMPURE_PARTS = re.compile(
    r"^numpy\.(random|save|load|from(file|txt)|genfrom|copyto|put|place|fill_d)"
    r"|\.(gfile|init_scope|get_logger|logging|set_\w+|save\w*|load\w*|create_file_writer)\b"
)
_IMPURE_BUILTINS = ("print", "open", "next", "input", "setattr", "delattr", "exec", "eval", "globals", "id")
CHANGING_METHODS = (
    *("append", "appendleft", "extend", "insert", "add", "update", "setdefault", "remove", "discard"),
    *("pop", "popleft", "popitem", "clear", "sort", "reverse", "fill", "put", "resize", "tofile"),
)
_REPORTING_METHODS = ("write", "writerow", "debug", "info", "warning", "error", "log", "send", "read")
_BUILDERS = ("__init__", "__post_init__", "build")
_NEW_OBJECTS = (cst.List, cst.Dict, cst.Set, cst.BaseComp, cst.Call)


def effect_assumptions(source: TracedSource) -> Iterator[str]:
    for piece in source.pieces:
        for node in piece.nodes(cst.CSTNode):
            if isinstance(node, cst.Call) and _uses_default_writer(piece, node):
                yield f"{quoted(piece.file, node.func)} always finds the same default writer and step."
            elif isinstance(node, cst.Call) and _has_own_seed(piece, node):
                yield f"{quoted(piece.file, node)} needn't repeat its numbers, as it does in each new graph."
            elif _may_have_effect(source, piece, node) and not builds_its_object(piece.file, node):
                yield f"Nothing needs {quoted(piece.file, node)} to run more than once."


def marker_patterns(source: TracedSource) -> tuple[str, ...]:
    """Of the lines that a `print` writes only to show that a trace is happening."""
    patterns = []
    for piece in source.pieces:
        for call in piece.nodes(cst.Call):
            if is_marker(piece.file, call):
                words = [_pattern(each.value) for each in call.args if each.keyword is None]
                patterns.append(r"\s*".join(words))
    return tuple(patterns)


def is_marker(file: SourceFile, call: cst.Call) -> bool:
    """A `print` that speaks of tracing, or one of fixed words with which a function begins."""
    if code(call.func) != "print" or not call.args or not isinstance(file.parents[call], cst.Expr):
        return False
    first = call.args[0].value
    if isinstance(first, cst.SimpleString | cst.FormattedString) and TRACING.search(code(first)):
        return True
    statement = file.statement_of(call)
    owner = file.parents.get(file.parents[statement])
    if not (
        isinstance(owner, cst.FunctionDef)
        and all(isinstance(each.value, cst.SimpleString) for each in call.args)
    ):
        return False
    is_traced = any("function" in code(each) for each in owner.decorators)
    return is_traced and statement in owner.body.body[: 2 if owner.get_docstring() else 1]


def _pattern(node: cst.CSTNode) -> str:
    if isinstance(node, cst.SimpleString):
        return re.escape(str(node.evaluated_value).strip())
    if isinstance(node, cst.FormattedString):
        texts = [
            each.value.strip() if isinstance(each, cst.FormattedStringText) else None for each in node.parts
        ]
        return "".join(".*" if text is None else re.escape(text) for text in texts)
    return ".*"


def _has_own_seed(piece: Piece, call: cst.Call) -> bool:
    name = piece.file.imported_name(call.func)
    return name.startswith("tensorflow.") and "stateless" not in name and bool(keyword_argument(call, "seed"))


def _uses_default_writer(piece: Piece, call: cst.Call) -> bool:
    name = piece.file.imported_name(root_of(call.func)) and piece.file.imported_name(call.func)
    if ".summary." not in name or name.endswith("record_if"):
        return False
    blocks = [each for each in piece.file.ancestors(call) if isinstance(each, cst.With)]
    contexts = [
        code(item) for each in blocks if piece.file.is_inside(each, piece.node) for item in each.items
    ]
    has_step = len(call.args) > 2 or any("step" in each for each in contexts)
    return not (has_step and any(".as_default(" in each for each in contexts))


def _may_have_effect(source: TracedSource, piece: Piece, node: cst.CSTNode) -> bool:
    match node:
        case cst.Call():
            is_message = any(isinstance(each, cst.Raise) for each in piece.file.ancestors(node))
            return not (is_message or is_marker(piece.file, node) or _is_pure(source, piece, node.func))
        case cst.Assign():
            return any(
                _outlives(piece, target) for each in node.targets for target in targets_in(each.target)
            )
        case cst.AugAssign() | cst.AnnAssign() | cst.Del():
            return any(_outlives(piece, target) for target in targets_in(node.target))
        case cst.For() | cst.CompFor():  # An iterator is used up.
            return piece.holds(node.iter) is Holds.OTHER and not _is_own(piece, root_of(node.iter))
    return False


def builds_its_object(file: SourceFile, node: cst.CSTNode) -> bool:
    """Whether it changes only `self`, in a method that runs once for each object."""
    method = file.enclosing(node, cst.FunctionDef)
    if method is None or method.name.value not in _BUILDERS:
        return False
    if isinstance(node, cst.Call):
        return code(root_of(node.func)) in ("self", "super()")
    targets = (
        [each.target for each in node.targets]
        if isinstance(node, cst.Assign)
        else [getattr(node, "target", node)]
    )
    return all(code(root_of(each)) == "self" for target in targets for each in targets_in(target))


def targets_in(target: cst.CSTNode) -> list[cst.CSTNode]:
    if isinstance(target, cst.Tuple | cst.List):
        return [each for element in target.elements for each in targets_in(element.value)]
    return [target]


def _outlives(piece: Piece, target: cst.CSTNode) -> bool:
    if isinstance(target, cst.Name):  # Only `global` and `nonlocal` put it outside.
        return any(
            item.name.value == target.value for item in piece.nodes(cst.NameItem)
        ) and not piece.is_local(target)
    return not _is_own(piece, root_of(target))


def _is_own(piece: Piece, root: cst.CSTNode) -> bool:
    """Whether it names an object that this call has made, and not another name for an outer one."""
    if not isinstance(root, cst.Name):
        return True
    if root.value in [each.name.value for each in find(piece.node.params, cst.Param) if each.star == "**"]:
        return True
    assignments = [piece.file.enclosing(each, cst.Assign) for each in piece.file.bindings(root.value, root)]
    values = [part for each in assignments if each for part in targets_in(each.value)]
    is_new = all(isinstance(each, _NEW_OBJECTS) or not isinstance(root_of(each), cst.Name) for each in values)
    return piece.is_local(root) and all(assignments) and is_new


def _is_pure(source: TracedSource, piece: Piece, callee: cst.BaseExpression) -> bool:
    """A function of the user's counts as pure here, since it is a piece of its own."""
    file, root, method = piece.file, root_of(callee), last_name(callee)
    if not isinstance(root, cst.Name):  # Whatever made that value is judged by itself.
        return method not in _REPORTING_METHODS or method == "write"
    imported = file.imported_name(root) and (file.imported_name(callee) or file.imported_name(root))
    if _PURE_PACKAGES.match(imported):
        return not _IMPURE_PARTS.search(imported)
    if callee is root and hasattr(builtins, root.value) and not file.bindings(root.value, root):
        return root.value not in _IMPURE_BUILTINS
    held = _nearest_known(piece, callee)
    is_followed = any(_name_of(each) == method for each in source.pieces)
    if held in (Holds.FLOATS, Holds.TENSOR, Holds.NUMBER):
        return True
    if held is Holds.TENSORFLOW:
        return not _IMPURE_PARTS.search(f".{method}") or method == "set_shape"
    if held is Holds.USERS:
        return (
            is_followed
            or piece.holds(callee) is Holds.USERS
            or method not in CHANGING_METHODS + _REPORTING_METHODS
        )
    if held is Holds.OTHER or (imported and not is_followed):
        return False
    return is_followed or _is_own(piece, root) or method not in CHANGING_METHODS + _REPORTING_METHODS


def _nearest_known(piece: Piece, node: cst.CSTNode) -> Holds | None:
    while (held := piece.holds(node)) is None and isinstance(node, cst.Attribute | cst.Subscript):
        node = node.value
    return held


def _name_of(piece: Piece) -> str | None:
    return piece.node.name.value if isinstance(piece.node, cst.FunctionDef) else None
