"""Finds the cases and reads what they declare from their source, so that TensorFlow isn't imported."""

import ast
import difflib
import hashlib
import importlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_args

import tf_retracing.cases
from tf_retracing.case import Case, Role
from tf_retracing.errors import UsageError

CASES_DIR = Path(tf_retracing.cases.__file__).parent


@dataclass(frozen=True)
class VariantInfo:
    name: str
    role: Role
    summary: str
    best: bool
    skip_reason: str | None  # Applies only on the versions that skip it.


@dataclass(frozen=True)
class CaseInfo:
    name: str
    path: Path
    summary: str
    fingerprint: str
    variants: tuple[VariantInfo, ...]
    unit: str
    sizes: tuple[int, ...]
    default_size: int
    demo_size: int
    max_size: int
    headline: str = "cold"

    @property
    def first_bad(self) -> VariantInfo:
        return next(variant for variant in self.variants if variant.role == "bad")

    @property
    def best_fix(self) -> VariantInfo:
        return next(variant for variant in self.variants if variant.best)

    @property
    def headline_metric(self) -> str:
        return f"{self.headline}_s"

    @property
    def swept_variants(self) -> list[VariantInfo]:
        """Myths scale like the bad variant and traps are wrong, so neither is worth a sweep's time."""
        return [variant for variant in self.variants if variant.role not in ("myth", "trap")]

    def check_size(self, size: int) -> None:
        if not 1 <= size <= self.max_size:
            raise UsageError(f"{self.name} takes 1 to {self.max_size} {self.unit}, not {size}.")

    def load(self) -> Case:
        """Import the module, and TensorFlow with it."""
        return importlib.import_module(f"tf_retracing.cases.{self.name}").case


@cache
def all_cases() -> dict[str, CaseInfo]:
    return {path.stem: read_case(path) for path in sorted(CASES_DIR.glob("[!_]*.py"))}


def find_case(name: str) -> CaseInfo:
    cases = all_cases()
    if name in cases:
        return cases[name]
    nearest = difflib.get_close_matches(name, cases, n=1, cutoff=0.4)
    hint = f"Did you mean {nearest[0]}?" if nearest else f"The cases are: {', '.join(cases)}."
    raise UsageError(f"There is no case named {name!r}. {hint}")


def select_cases(names: Iterable[str]) -> list[CaseInfo]:
    """The named cases, or all of them if none is named."""
    return [find_case(name) for name in dict.fromkeys(names)] or list(all_cases().values())


def read_case(path: Path) -> CaseInfo:
    try:
        module = ast.parse(path.read_text(encoding="utf-8"))
        info = CaseInfo(
            name=path.stem,
            path=path,
            summary=_summary(module),
            fingerprint=hashlib.sha256(_canonical(module).encode()).hexdigest()[:16],
            variants=tuple(_variants(module)),
            **_settings(module),
        )
        _validate(info)
    except (SyntaxError, TypeError, ValueError) as error:
        raise UsageError(f"cases/{path.name} is not a valid case: {error}") from error
    return info


def _summary(node: ast.Module | ast.FunctionDef) -> str:
    return (ast.get_docstring(node) or "").partition("\n")[0]


def _settings(module: ast.Module) -> dict[str, Any]:
    for statement in module.body:
        match statement:
            case ast.Assign(targets=[ast.Name("case")], value=ast.Call(keywords=keywords)):
                literals = (k for k in keywords if k.arg not in ("inputs", "reference"))
                return {str(k.arg): ast.literal_eval(k.value) for k in literals}
    raise ValueError("it has no `case = Case(...)`")


def _variants(module: ast.Module) -> Iterable[VariantInfo]:
    for statement in module.body:
        match statement:
            case ast.FunctionDef(decorator_list=[ast.Call(ast.Attribute(attr="variant"), [role], keywords)]):
                options = {k.arg: k.value for k in keywords}
                yield VariantInfo(
                    name=statement.name,
                    role=ast.literal_eval(role),
                    summary=_summary(statement),
                    best="best" in options and ast.literal_eval(options["best"]),
                    skip_reason=_skip_reason(options.get("skip")),
                )


def _skip_reason(skip: ast.expr | None) -> str | None:
    branches = [skip.body, skip.orelse] if isinstance(skip, ast.IfExp) else [skip]
    return next((str(b.value) for b in branches if isinstance(b, ast.Constant) and b.value), None)


def _validate(info: CaseInfo) -> None:
    roles = {variant.role for variant in info.variants}
    if not info.name.isidentifier():
        raise ValueError("its name must be a Python identifier")
    if unknown := roles - set(get_args(Role)):
        raise ValueError(f"unknown role {unknown.pop()!r}")
    if "bad" not in roles or [variant.role for variant in info.variants if variant.best] != ["fix"]:
        raise ValueError("it needs a bad variant, and exactly one fix with best=True")
    if info.default_size not in info.sizes[1:]:
        raise ValueError("default_size must be one of sizes, and not the first")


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
