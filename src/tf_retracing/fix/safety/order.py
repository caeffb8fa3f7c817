"""Tells the code that only sets things up from the code that can run between two calls of a function."""

import libcst as cst

from tf_retracing.fix.safety.traced import TracedSource, root_of
from tf_retracing.fix.source import SourceFile
from tf_retracing.fix.source.file import FUNCTIONS, LOOPS, find

_CONSTRUCTORS = ("__init__", "__post_init__", "build")


def _is_traced(source: TracedSource, file: SourceFile, node: cst.CSTNode) -> bool:
    return any(piece.file is file and file.is_inside(node, piece.node) for piece in source.pieces)


def is_setting_up(source: TracedSource, file: SourceFile, node: cst.CSTNode) -> bool:
    """Whether it can't run between two calls. What the trace itself changes counts as its side effect."""
    function = file.enclosing(node, cst.FunctionDef)
    if _is_traced(source, file, node) or (function and function.name.value in _CONSTRUCTORS):
        return True
    if function and _runs_once(source, file, function):
        return _comes_first(source, file, function, node)
    return is_before_calls(source, file, node)


def _runs_once(source: TracedSource, file: SourceFile, function: cst.FunctionDef) -> bool:
    """Whether it is named just once in the program, at the top level and outside any loop, as `main` is."""
    uses = [
        (each, name)
        for each in source.files
        for name in find(each.module, cst.Name)
        if name.value == function.name.value and name is not function.name
    ]
    if len(uses) != 1 or function.decorators:
        return False
    home, use = uses[0]
    call = home.enclosing(use, cst.Call)
    is_called = call is not None and home.is_inside(use, call.func)
    return is_called and not any(isinstance(each, LOOPS + FUNCTIONS) for each in home.ancestors(use))


def _comes_first(
    source: TracedSource, file: SourceFile, function: cst.FunctionDef, node: cst.CSTNode
) -> bool:
    """Whether it comes before every call, all of which are written in that same function."""
    span, is_looped = file.positions[function], any(isinstance(each, LOOPS) for each in file.ancestors(node))
    later = (
        file.has_path(site.file) and file.line_of(node) < site.line <= span.end.line for site in source.sites
    )
    return bool(source.sites) and not is_looped and all(later)


def is_before_calls(source: TracedSource, file: SourceFile, node: cst.CSTNode) -> bool:
    """Whether it is at a module's top level, and has run for the last time before the first call."""
    if any(isinstance(each, FUNCTIONS) for each in file.ancestors(node)):
        return False
    own = source.pieces[0] if source.pieces else None
    statements = list(file.module.body)
    place = next(index for index, each in enumerate(statements) if file.is_inside(node, each))
    lines = [site.line for site in source.sites if file.has_path(site.file)]
    for statement in statements[: place + 1]:
        if isinstance(statement, cst.FunctionDef | cst.ClassDef):
            continue
        span = file.positions[statement]
        if any(span.start.line <= line <= span.end.line for line in lines):
            return False
        # Once the function exists, any call of the user's own code may reach it.
        exists = own is None or own.file is not file or file.line_of(own.node) <= span.end.line
        if exists and any(_may_call_users(file, each) for each in find(statement, cst.Call)):
            return False
    return True


def _may_call_users(file: SourceFile, call: cst.Call) -> bool:
    root = root_of(call.func)
    if not isinstance(root, cst.Name) or not file.bindings(root.value, root):
        return False
    return file.imported_name(root).partition(".")[0] not in (
        "tensorflow",
        "keras",
        "numpy",
        "argparse",
        "os",
    )
