"""Hashes the code that a case's measurements depend on, so that outdated results can be recognised."""

import ast
import hashlib
from pathlib import Path
from typing import Any

import tf_retracing.cases

SHARED_PACKAGE = "tf_retracing.cases."


def fingerprint(path: Path, *, has_real_workload: bool) -> str:
    """Hash a case's module and the suite's shared modules that it imports, ignoring docstrings and layout."""
    module = _parse(path)
    if has_real_workload:
        _drop_recommendation(module)
    shared = [
        _parse(_shared_file(path, node.module))
        for node in module.body
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith(SHARED_PACKAGE)
    ]
    return hashlib.sha256("".join(map(_canonical, [module, *shared])).encode()).hexdigest()[:16]


def _shared_file(case: Path, module: str) -> Path:
    """Find a shared module beside the case, or else in the suite, whose models a user's case may import."""
    beside = case.with_name(f"{module.removeprefix(SHARED_PACKAGE)}.py")
    return beside if beside.exists() else Path(tf_retracing.cases.__file__).with_name(beside.name)


def _parse(path: Path) -> ast.Module:
    return ast.parse(path.read_bytes())


def _drop_recommendation(module: ast.Module) -> None:
    """Remove each variant's role and `best` from the syntax tree.

    The recommendation follows from the real workload's results, so changing it must not outdate them.
    """
    for node in ast.walk(module):
        match node:
            case ast.Call(ast.Attribute(attr="variant")):
                node.args = []  # The role goes too, because a baseline that wins becomes a fix.
                node.keywords = [keyword for keyword in node.keywords if keyword.arg != "best"]


def _canonical(node: Any) -> str:
    """Spell out the code without docstrings. Unlike ast.dump, this is the same on every Python."""
    if isinstance(node, list):
        return "[" + ",".join(_canonical(item) for item in node if not _is_docstring(item)) + "]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = (
        f"{name}={_canonical(value)}" for name, value in ast.iter_fields(node) if value not in (None, [])
    )
    return f"{type(node).__name__}({','.join(fields)})"


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
