"""Finds the cases and reads what they declare from their source, so that TensorFlow isn't imported."""

import ast
import difflib
import importlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_args

import tf_retracing.cases
from tf_retracing.bench.fingerprint import fingerprint
from tf_retracing.bench.metrics import Metric
from tf_retracing.case import Case, Role, Workload
from tf_retracing.errors import UsageError

CASES_DIR = Path(tf_retracing.cases.__file__).parent
LARGEST_REAL_MULTIPLE = 10


@dataclass(frozen=True)
class VariantInfo:
    name: str
    role: Role
    summary: str
    best: bool
    skip_reason: str | None  # Applies only on the versions that skip it.
    skip_real: str | None = None
    raises: str | None = None

    def why_skipped(self, workload: Workload) -> str:
        return (self.skip_real if workload == "real" else None) or self.skip_reason or "not supported here"


@dataclass(frozen=True)
class RealInfo:
    summary: str
    unit: str
    size: int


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
    real: RealInfo | None = None

    @property
    def first_bad(self) -> VariantInfo:
        return next(variant for variant in self.variants if variant.role == "bad")

    @property
    def recommended(self) -> VariantInfo:
        return next(variant for variant in self.variants if variant.best)

    def variant(self, name: str) -> VariantInfo:
        return next(variant for variant in self.variants if variant.name == name)

    def headline_metric(self, workload: Workload) -> Metric:
        return Metric.STEADY if (workload, self.headline) == ("small", "steady") else Metric.COLD

    def size_of(self, workload: Workload) -> int:
        return self.real.size if workload == "real" and self.real else self.default_size

    def unit_of(self, workload: Workload) -> str:
        return self.real.unit if workload == "real" and self.real else self.unit

    @property
    def swept_variants(self) -> list[VariantInfo]:
        """Myths scale like the bad variant and traps are wrong, so neither is worth a sweep's time."""
        return [variant for variant in self.variants if variant.role not in ("myth", "trap")]

    def check_size(self, size: int, workload: Workload) -> None:
        limit = self.max_size if workload == "small" else LARGEST_REAL_MULTIPLE * self.size_of(workload)
        if not 1 <= size <= limit:
            raise UsageError(f"{self.name} takes 1 to {limit} {self.unit_of(workload)}, not {size}.")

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
        module = ast.parse(path.read_bytes())
        settings = _settings(module)
        info = CaseInfo(
            name=path.stem,
            path=path,
            summary=_summary(module),
            fingerprint=fingerprint(path, has_real_workload="real" in settings),
            variants=tuple(_variants(module)),
            **settings,
        )
        _validate(info)
    except (OSError, SyntaxError, TypeError, ValueError) as error:
        raise UsageError(f"{path} is not a valid case: {error}") from error
    return info


def _summary(node: ast.Module | ast.FunctionDef) -> str:
    return (ast.get_docstring(node) or "").partition("\n")[0]


def _settings(module: ast.Module) -> dict[str, Any]:
    for statement in module.body:
        match statement:
            case ast.Assign(targets=[ast.Name("case")], value=ast.Call() as call):
                settings = _literals(call, but=("inputs", "reference", "real"))
                for keyword in call.keywords:
                    if keyword.arg == "real":
                        settings["real"] = RealInfo(**_literals(keyword.value, but=("inputs", "tolerance")))
                return settings
    raise ValueError("it has no `case = Case(...)`")


def _literals(call: ast.expr, but: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(call, ast.Call):
        raise ValueError(f"write out a call in place of `{ast.unparse(call)}`")
    return {str(k.arg): ast.literal_eval(k.value) for k in call.keywords if k.arg not in but}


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
                    skip_reason=_text(options.get("skip")),
                    skip_real=_text(options.get("skip_real")),
                    raises=_text(options.get("raises")),
                )


def _text(option: ast.expr | None) -> str | None:
    """A literal string, which may be one branch of a conditional."""
    branches = [option.body, option.orelse] if isinstance(option, ast.IfExp) else [option]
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
