"""The edits that might cure a finding. Each is only a guess until it has been run."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from tf_retracing.explain.diagnosis import find_problems
from tf_retracing.explain.problem import Problem
from tf_retracing.explain.remedy.actions import (
    AsTensor,
    CallOnce,
    Cast,
    DropXla,
    FreeSizes,
    MakeOnce,
    OnBatch,
    TraceCaller,
    WrapOnce,
)
from tf_retracing.fix.edits import arguments, made_once, on_batch, xla
from tf_retracing.fix.edits.candidate import Candidate, Recipe
from tf_retracing.fix.edits.exact_numbers import InexactError
from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.safety import TracedSource, marker_patterns, read_traced_source, sharing_assumptions
from tf_retracing.fix.source import Project, Proposal
from tf_retracing.recording import Recording

__all__ = ["Candidate", "candidates_for", "count_editable"]

_MEMORY_MODULES = ("psutil", "getrusage", "tracemalloc", "get_memory_info", "/proc/")


def candidates_for(problem: Problem, project: Project) -> list[Candidate]:
    """The safe ones first, and then the simplest. Raises NoEditError if there is none."""
    candidates: list[Candidate] = []
    reasons: list[NoEditError] = []
    recipes = _recipes(problem)
    source = read_traced_source(problem, project)
    for recipe in recipes:
        try:
            candidate = recipe(Proposal(project), source)
        except InexactError:  # An unsafe form follows.
            continue
        except NoEditError as reason:
            reasons.append(reason)
            continue
        if candidate.sources and all(candidate.sources != each.sources for each in candidates):
            candidates.append(candidate)
    if not candidates:
        raise reasons[0] if reasons else NoEditError("The code already has the usual cure.")
    candidates.sort(key=lambda candidate: bool(candidate.assumptions))
    shared, general = sharing_assumptions(source), problem.remedy.assumptions
    markers, reports_memory = marker_patterns(source), source.has_word(*_MEMORY_MODULES)
    return [
        replace(
            each,
            claim=each.claim._replace(markers=markers, reports_memory=reports_memory),
            assumptions=general + each.assumptions + (shared if each.shares_graphs else ()),
        )
        for each in candidates
    ]


def count_editable(processes: Sequence[Recording]) -> int:
    """For how many findings there is an edit to try."""
    count = 0
    for problem in find_problems(processes):
        with contextlib.suppress(NoEditError):
            count += any(_is_possible(recipe) for recipe in _recipes(problem))
    return count


def _recipes(problem: Problem) -> list[Recipe]:
    """For the first action. If the others matter, the trial shows a finding behind this one."""
    match action := problem.remedy.actions[0]:
        case AsTensor() | Cast() | FreeSizes():
            return arguments.recipes(problem)
        case DropXla():
            return [partial(xla.drop_xla, problem, action)]
        case MakeOnce():
            return [partial(made_once.make_once, problem, action)]
        case WrapOnce():
            return [partial(made_once.wrap_once, action)]
        case CallOnce():
            return [partial(made_once.call_once, action)]
        case TraceCaller():
            return [partial(made_once.trace_caller, action)]
        case OnBatch():
            return [partial(on_batch.use_on_batch, problem, action)]
    raise NoEditError(action.why_no_edit)


def _is_possible(recipe: Recipe) -> bool:
    try:
        return bool(recipe(Proposal(Project()), TracedSource()).sources)
    except NoEditError:
        return False
