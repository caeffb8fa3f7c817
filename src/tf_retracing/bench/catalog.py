"""Finds the cases and reads what they declare from their source, so that TensorFlow isn't imported."""

import ast
import difflib
import importlib
import importlib.util
import re
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, fields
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
    """What a case's source declares about one of its variants."""

    name: str
    role: Role
    summary: str
    best: bool
    skip_reason: str | None  # Shown only on the versions of TensorFlow that skip the variant.
    skip_real: str | None = None
    raises: str | None = None
    # A variant that names no role is a user's real code, although its `role` defaults to `baseline`.
    has_role: bool = True

    def why_skipped(self, workload: Workload) -> str:
        """Return the reason to show where this variant was skipped on a workload."""
        return (self.skip_real if workload == "real" else None) or self.skip_reason or "not supported here"


@dataclass(frozen=True)
class RealInfo:
    """What a case's source declares about its real workload. `RealWorkload` explains the fields."""

    summary: str
    unit: str
    size: int
    calls: int = 0


@dataclass(frozen=True)
class CaseInfo:
    """What a case's source declares. `Case` explains the fields that the two share."""

    name: str
    path: Path
    summary: str
    fingerprint: str
    variants: tuple[VariantInfo, ...]
    default_size: int
    unit: str = Case.unit
    sizes: tuple[int, ...] = Case.sizes
    demo_size: int = Case.demo_size
    max_size: int = Case.max_size
    headline: str = "cold"
    calls: int = 0
    real: RealInfo | None = None

    @property
    def is_users(self) -> bool:
        """Return whether the case is a user's file rather than one of the suite's."""
        return self.path.parent != CASES_DIR

    @property
    def address(self) -> str:
        """Return what `select_cases` takes to find this case: its name, or the path of a user's file."""
        return str(self.path) if self.is_users else self.name

    @property
    def baselines(self) -> frozenset[str]:
        """Return the names of the declared baselines, or no names if every variant is a baseline."""
        declared = (variant for variant in self.variants if variant.has_role)
        names = frozenset(variant.name for variant in declared if variant.role == "baseline")
        return names if len(names) < len(self.variants) else frozenset()

    @property
    def first_bad(self) -> VariantInfo:
        """Return the variant that speed-ups are measured against: the first bad one, or else the first."""
        return next((variant for variant in self.variants if variant.role == "bad"), self.variants[0])

    @property
    def recommended(self) -> VariantInfo:
        """Return the fix that is marked `best=True`."""
        return next(variant for variant in self.variants if variant.best)

    @property
    def tracked_variants(self) -> list[VariantInfo]:
        """Return the variants whose instructions asv counts: all of a user's but the baselines.

        The suite has too many variants for that, so only the first bad one and the recommended fix count.
        """
        if self.is_users:
            return [variant for variant in self.variants if variant.name not in self.baselines]
        return [self.first_bad, self.recommended]

    def variant(self, name: str) -> VariantInfo:
        """Return the variant with this name."""
        return next(variant for variant in self.variants if variant.name == name)

    def headline_metric(self, workload: Workload) -> Metric:
        """Return the time, cold or steady, that a workload's speed-ups are computed from."""
        return Metric.STEADY if (workload, self.headline) == ("small", "steady") else Metric.COLD

    def size_of(self, workload: Workload) -> int:
        """Return a workload's default size."""
        return self.real.size if workload == "real" and self.real else self.default_size

    def unit_of(self, workload: Workload) -> str:
        """Return what a workload's size counts, such as "batches"."""
        return self.real.unit if workload == "real" and self.real else self.unit

    def calls_of(self, workload: Workload) -> int:
        """Return the number of calls in a pass of a workload, or 0 if the case doesn't declare it."""
        return self.real.calls if workload == "real" and self.real else self.calls

    def has_steady_time(self, workload: Workload) -> bool:
        """Return whether later passes are timed. A real workload is slow, so it opts in with `calls`."""
        return workload == "small" or bool(self.calls_of(workload))

    @property
    def swept_variants(self) -> list[VariantInfo]:
        """Return the variants that are measured at other sizes too.

        Myths scale like the bad variant and traps are wrong, so neither is worth the time.
        """
        return [variant for variant in self.variants if variant.role not in ("myth", "trap")]

    def check_size(self, size: int, workload: Workload) -> None:
        """Raise UsageError unless the workload accepts this size."""
        limit = self.max_size if workload == "small" else LARGEST_REAL_MULTIPLE * self.size_of(workload)
        if not 1 <= size <= limit:
            raise UsageError(f"{self.name} takes 1 to {limit} {self.unit_of(workload)}, not {size}.")

    def load(self) -> Case:
        """Import the case's module, and TensorFlow with it, and return its `Case`."""
        if not self.is_users:
            return importlib.import_module(f"tf_retracing.cases.{self.name}").case
        name = f"{self.name}_case"  # The case's file may have the same name as the module that it measures.
        if name not in sys.modules:
            sys.path[:0] = [str(self.path.parent), str(Path.cwd())]
            spec: Any = importlib.util.spec_from_file_location(name, self.path)
            sys.modules[name] = importlib.util.module_from_spec(spec)
            # Running the source leaves no bytecode in the user's folder, as an import would.
            exec(compile(self.path.read_bytes(), self.path, "exec"), vars(sys.modules[name]))
        return sys.modules[name].case


@cache
def all_cases() -> dict[str, CaseInfo]:
    """Return the suite's cases by name, in alphabetical order."""
    return {path.stem: read_case(path) for path in sorted(CASES_DIR.glob("[!_]*.py"))}


def find_case(name: str) -> CaseInfo:
    """Return the suite's case with this name, or raise a UsageError that suggests a similar name."""
    cases = all_cases()
    if name in cases:
        return cases[name]
    nearest = difflib.get_close_matches(name, cases, n=1, cutoff=0.4)
    hint = f"Did you mean {nearest[0]}?" if nearest else f"The cases are: {', '.join(cases)}."
    raise UsageError(f"There is no case named {name!r}. {hint}")


def suite_baselines(name: str) -> frozenset[str]:
    """Return the baselines of the suite's case with this name, for old results that don't list any."""
    return all_cases()[name].baselines if name in all_cases() else frozenset()


def select_cases(names: Iterable[str | Path]) -> list[CaseInfo]:
    """Return the named cases and case files, or all of the suite's cases if none is named."""
    cases = [
        read_case(Path(name).resolve(), is_users=True) if str(name).endswith(".py") else find_case(str(name))
        for name in dict.fromkeys(names)
    ]
    for name, count in Counter(case.name for case in cases).items():
        if count > 1:
            raise UsageError(f"Two cases are named {name}. Rename one of the files.")
    return cases or list(all_cases().values())


def read_case(path: Path, *, is_users: bool = False) -> CaseInfo:
    """Read a case's file without importing it. Raise UsageError if it isn't a valid case."""
    try:
        module = ast.parse(path.read_bytes())
        settings = _settings(module)
        info = CaseInfo(
            name=re.sub(r"\W", "_", path.stem) if is_users else path.stem,
            path=path,
            summary=_summary(module),
            fingerprint=fingerprint(path, has_real_workload="real" in settings),
            variants=tuple(_variants(module)),
            **settings,
        )
        if not info.variants:
            raise ValueError("it has no function that is decorated with @case.variant()")
        if not is_users:
            _validate_for_the_suite(info)
    except OSError as error:
        raise UsageError(f"can't open the case {error.filename}: {error.strerror}") from error
    except SyntaxError as error:
        raise UsageError(f"{path} is not a valid case: line {error.lineno}: {error.msg}") from error
    except (TypeError, ValueError) as error:
        raise UsageError(f"{path} is not a valid case: {error}") from error
    return info


def _summary(node: ast.Module | ast.FunctionDef) -> str:
    return (ast.get_docstring(node) or "").partition("\n")[0]


def _settings(module: ast.Module) -> dict[str, Any]:
    """Return the literal arguments of the module's `case = Case(...)`."""
    for statement in module.body:
        match statement:
            case ast.Assign(targets=[ast.Name("case")], value=ast.Call() as call):
                _check_keywords(call)
                settings = _literals(call, but=("inputs", "reference", "real"))
                for keyword in call.keywords:
                    if keyword.arg == "real":
                        settings["real"] = RealInfo(**_literals(keyword.value, but=("inputs", "tolerance")))
                return settings
    raise ValueError("it has no `case = Case(...)`")


def _check_keywords(call: ast.Call) -> None:
    given = {keyword.arg: keyword for keyword in call.keywords}
    for name in given.keys() - {field.name for field in fields(Case) if field.init}:
        raise _error_at(given[name], f"Case takes no {name or '**'}")
    for name in {"default_size", "inputs"} - given.keys():
        raise _error_at(call, f"Case needs {name}=")
    if type(_literal(size := given["default_size"].value)) is not int:
        raise _error_at(size, "default_size must be a whole number")


def _error_at(node: ast.AST, message: str) -> ValueError:
    return ValueError(f"line {getattr(node, 'lineno', '?')}: {message}")


def _literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise _error_at(
            node, f"write out the value of `{ast.unparse(node)}`, as it is read without importing"
        ) from None


def _literals(call: ast.expr, but: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(call, ast.Call):
        raise _error_at(call, f"write out a call in place of `{ast.unparse(call)}`")
    return {str(keyword.arg): _literal(keyword.value) for keyword in call.keywords if keyword.arg not in but}


def _variants(module: ast.Module) -> Iterable[VariantInfo]:
    functions = (statement for statement in module.body if isinstance(statement, ast.FunctionDef))
    for function in functions:
        for decorator in function.decorator_list:
            match decorator:
                case ast.Attribute(attr="variant"):
                    raise _error_at(decorator, "write @case.variant() with its brackets")
                case ast.Call(ast.Attribute(attr="variant")):
                    yield _variant(function, decorator)


def _variant(function: ast.FunctionDef, decorator: ast.Call) -> VariantInfo:
    options = {keyword.arg: keyword.value for keyword in decorator.keywords}
    written = next(iter(decorator.args), options.get("role"))
    role: Any = _literal(written) if written else "baseline"
    if role not in get_args(Role):
        raise _error_at(decorator, f"unknown role {role!r}. The roles are {', '.join(get_args(Role))}")
    return VariantInfo(
        name=function.name,
        role=role,
        summary=_summary(function),
        best="best" in options and _literal(options["best"]),
        skip_reason=_text(options.get("skip")),
        skip_real=_text(options.get("skip_real")),
        raises=_text(options.get("raises")),
        has_role=written is not None,
    )


def _text(option: ast.expr | None) -> str | None:
    """Return the string in an option that is a literal, or in the literal branch of `a if test else b`."""
    branches = [option.body, option.orelse] if isinstance(option, ast.IfExp) else [option]
    return next((str(node.value) for node in branches if isinstance(node, ast.Constant) and node.value), None)


def _validate_for_the_suite(info: CaseInfo) -> None:
    roles = {variant.role for variant in info.variants}
    if not info.name.isidentifier():
        raise ValueError("its name must be a Python identifier")
    if "bad" not in roles or [variant.role for variant in info.variants if variant.best] != ["fix"]:
        raise ValueError("it needs a bad variant, and exactly one fix with best=True")
    if info.default_size not in info.sizes[1:]:
        raise ValueError("default_size must be one of sizes, and not the first")
