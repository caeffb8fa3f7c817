"""Defines a candidate, which is an edit that is ready for its trial, and helps recipes to describe one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tf_retracing.explain.problem import Problem
from tf_retracing.fix.safety import Program
from tf_retracing.fix.source import Proposal
from tf_retracing.fix.verify.evidence import TrialCriteria
from tf_retracing.recording import Argument, Function
from tf_retracing.recording.calls import LIBRARY, logged_as


@dataclass(frozen=True)
class Candidate:
    """One form of an edit: the edited files, and what its trial and the report need to know."""

    description: str
    sources: dict[Path, bytes]
    criteria: TrialCriteria
    assumptions: tuple[str, ...] = ()  # Those that the source shows. The trial may add more.
    shares_graphs: bool = True  # Whether the user's Python is then traced less often.
    untouched: frozenset[str] = frozenset()  # Changing arguments that will still retrace.
    stops: tuple[str, ...] = ()  # A sentence for each progress bar or trace `print` that it removes.
    relaxes_shapes: bool = False  # Whether any size may become unknown. The trial then traces it so.
    newly_traced: str | None = None  # The name of a plain function that becomes a `tf.function`.


# A recipe writes one form of an edit into an empty proposal, or raises NoEditError.
Recipe = Callable[[Proposal, Program], Candidate]


def passed_values(problem: Problem) -> Iterator[Argument]:
    """Yield everything that was passed in the calls that show a problem, down to containers' items."""
    return (node for build in problem.culprits if build.arguments for node in parts_of(build.arguments))


def parts_of(argument: Argument) -> Iterator[Argument]:
    """Yield an argument and everything inside it."""
    yield argument
    for _, child in argument.children:
        yield from parts_of(child)


def logged_name(function: Function) -> str:
    """Return the name under which a trial logs a function's calls."""
    return logged_as(function.name, function.positional) if function.source else LIBRARY
