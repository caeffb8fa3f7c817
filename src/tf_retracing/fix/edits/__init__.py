"""The edits that might cure a finding. Each is only a guess until it has been run."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from tf_retracing.explain.causes import Cause
from tf_retracing.fix.edits import arguments, made_once, on_batch
from tf_retracing.fix.edits.candidate import Candidate, Recipe
from tf_retracing.fix.edits.exact_numbers import InexactError
from tf_retracing.fix.problem import NoEditError, Problem, find_problems
from tf_retracing.fix.safety import TracedSource, marker_patterns, read_traced_source, sharing_assumptions
from tf_retracing.fix.source import Project, Proposal
from tf_retracing.recording import Recording

__all__ = ["Candidate", "candidates_for", "count_editable"]

_EDITORS = {
    Cause.SHAPE: arguments.recipes,
    Cause.DTYPE: arguments.recipes,
    Cause.PYTHON_VALUE: arguments.recipes,
    Cause.STRUCTURE: arguments.recipes,
    Cause.XLA_SHAPE: arguments.recipes,
    Cause.OBJECT_IDENTITY: made_once.object_recipes,
    Cause.NEW_FUNCTION: made_once.function_recipes,
    Cause.NEW_MODEL: made_once.model_recipes,
    Cause.NEW_DATASET: on_batch.recipes,
}
_MEMORY_MODULES = ("psutil", "import resource", "tracemalloc", "get_memory_info", "/proc/")
_NO_EDITOR = {
    Cause.STALE_CAPTURE: "Curing it changes the program's results, so no run could verify the edit.",
    Cause.LATE_VARIABLE: "The call raises, so there is no result to compare with.",
    Cause.VARIABLE: "The cure is to restructure the step, which is no local edit.",
    Cause.UNKNOWN: "The cause isn't known.",
}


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
    shared = sharing_assumptions(source)
    markers, reports_memory = marker_patterns(source), source.has_word(*_MEMORY_MODULES)
    return [
        replace(
            each,
            claim=each.claim._replace(markers=markers, reports_memory=reports_memory),
            assumptions=each.assumptions + shared if each.shares_graphs else each.assumptions,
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
    if reason := _NO_EDITOR.get(problem.finding.cause):
        raise NoEditError(reason)
    return list(_EDITORS[problem.finding.cause](problem))


def _is_possible(recipe: Recipe) -> bool:
    try:
        return bool(recipe(Proposal(Project()), TracedSource()).sources)
    except NoEditError:
        return False
