"""Writes the edits that might cure a finding. Each is only a candidate until a trial has run it."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import libcst as cst

from tf_retracing.explain.diagnosis import find_problems
from tf_retracing.explain.problem import Problem
from tf_retracing.explain.remedy import actions
from tf_retracing.fix.edits import arguments, made_once, on_batch, xla
from tf_retracing.fix.edits.candidate import Candidate, Recipe, passed_values
from tf_retracing.fix.edits.exact import InexactError
from tf_retracing.fix.edits.wrappers import find_wrapper, traced_definitions
from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.safety import Program, marker_pattern, sharing_assumptions
from tf_retracing.fix.source import Project, Proposal
from tf_retracing.fix.source.file import find
from tf_retracing.recording import Kind, Recording

__all__ = ["Candidate", "candidates_for", "count_editable"]

_MEMORY_WORDS = (
    "psutil",
    "getrusage",
    "tracemalloc",
    "get_memory_info",
    "/proc/",
)  # Signs of measuring memory.


def candidates_for(problem: Problem, project: Project) -> list[Candidate]:
    """Return the edits to try, the one that can be safe first. Raises NoEditError if there is none."""
    candidates: list[Candidate] = []
    reasons: list[NoEditError] = []
    recipes, program = _recipes(problem), _program(problem, project)
    for recipe in recipes:
        try:
            candidate = recipe(proposal := Proposal(project), program)
        except InexactError:  # A later recipe gives an unsafe form of the same edit.
            continue
        except NoEditError as reason:
            reasons.append(reason)
            continue
        if candidate.sources and all(candidate.sources != other.sources for other in candidates):
            candidates.append(_with_assumptions(candidate, problem, proposal, program))
    if not candidates:
        raise reasons[0] if reasons else NoEditError("The usual edit would change nothing here.")
    return candidates


def _program(problem: Problem, project: Project) -> Program:
    """Parse the user's files that a problem involves, and all those that its run imported."""
    function = problem.function
    sites = [function.source, function.maker and function.maker.site, function.asked_at, *problem.sites]
    sites += [entry.site for entry in problem.observed.traced]
    return Program([*(site.file for site in sites if site), *problem.observed.files], project)


def _with_assumptions(
    candidate: Candidate, problem: Problem, proposal: Proposal, program: Program
) -> Candidate:
    """Add what follows from running the function's Python less often, which is the same for every edit."""
    assumptions = [*problem.remedy.assumptions, *candidate.assumptions]
    markers: dict[str, cst.Call] = {}  # The `print` calls that announce a trace, by their patterns.
    if candidate.shares_graphs:
        try:
            wrapper = find_wrapper(proposal, problem.function).node
        except NoEditError:
            assumptions.append("The function's Python has no side effect, and reads nothing that changes.")
        else:
            is_dynamic_size = proposal.is_dynamic_size if candidate.relaxes_shapes else None
            assumptions += sharing_assumptions(program, wrapper, is_dynamic_size)
        # TensorFlow matches these arguments to a graph without looking inside them.
        objects = (node for node in passed_values(problem) if node.kind in (Kind.OBJECT, Kind.OPAQUE))
        if types := ", ".join(sorted({node.type_name for node in objects})):
            assumptions.append(
                f"The function's arguments of these types never change between calls: {types}."
            )
        bodies = (definition.body for _, definition in traced_definitions(proposal, problem))
        inner = (call for body in bodies for call in find(body, cst.Call))
        markers = {pattern: call for call in inner if (pattern := marker_pattern(program, call))}
    criteria = candidate.criteria._replace(
        markers=tuple(markers), reports_memory=program.has_word(*_MEMORY_WORDS)
    )
    prints = map(program.quoted, markers.values())
    stops = (
        *candidate.stops,
        *(f"{call} prints less often, since there are fewer traces." for call in prints),
    )
    return replace(candidate, criteria=criteria, assumptions=tuple(dict.fromkeys(assumptions)), stops=stops)


def count_editable(processes: Sequence[Recording]) -> int:
    """Count the findings that have an edit to try."""
    count = 0
    for problem in find_problems(processes):
        with contextlib.suppress(NoEditError):
            count += any(_is_possible(recipe, problem) for recipe in _recipes(problem))
    return count


def _recipes(problem: Problem) -> list[Recipe]:
    """Return the recipes for the remedy's first action. If another is needed, a trial finds that out."""
    is_about_a_string = problem.finding.argument in arguments.changing_strings(problem)
    if is_about_a_string and problem.remedy.only(actions.AsTensor):
        return arguments.recipes(problem)  # The string may have to stay, but the numbers needn't.
    match action := problem.remedy.actions[0]:
        case actions.AsTensor() | actions.Cast() | actions.FreeSizes():
            return arguments.recipes(problem)
        case actions.DropXla():
            return [partial(xla.drop_xla, problem, action)]
        case actions.MakeOnce():
            return [partial(made_once.make_once, problem, action)]
        case actions.WrapOnce():
            return [partial(made_once.wrap_once, problem, action)]
        case actions.CallOnce():
            return [partial(made_once.call_once, action)]
        case actions.TraceCaller():
            return [partial(made_once.trace_caller, action)]
        case actions.OnBatch():
            return [partial(on_batch.use_on_batch, problem, action)]
    raise NoEditError(action.why_no_edit)


def _is_possible(recipe: Recipe, problem: Problem) -> bool:
    project = Project()
    try:
        return bool(recipe(Proposal(project), _program(problem, project)).sources)
    except NoEditError:
        return False
