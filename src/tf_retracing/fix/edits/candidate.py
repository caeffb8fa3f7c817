"""An edit that is ready to be tried."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tf_retracing.fix.safety import Program
from tf_retracing.fix.source import Proposal
from tf_retracing.fix.verify.evidence import Claim
from tf_retracing.recording import Argument, Function
from tf_retracing.recording.calls import LIBRARY, logged_as


@dataclass(frozen=True)
class Candidate:
    description: str
    sources: dict[Path, bytes]
    claim: Claim
    assumptions: tuple[str, ...] = ()  # Those that show before it is run.
    shares_graphs: bool = True  # Whether the user's Python is then traced less often.
    leaves: frozenset[str] = frozenset()  # Changing arguments that it doesn't touch, and that still retrace.
    stops: tuple[str, ...] = ()  # The output that it ends, which only showed the waste.
    relaxes_shapes: bool = False  # Whether any size may then be unknown, which its trial looks into.
    newly_traced: str | None = None  # A plain function that it makes a `tf.function`.


Recipe = Callable[[Proposal, Program], Candidate]  # It may raise NoEditError.


def parts_of(argument: Argument) -> Iterator[Argument]:
    """Yield an argument and everything inside it."""
    yield argument
    for _, child in argument.children:
        yield from parts_of(child)


def logged_name(function: Function) -> str:
    return logged_as(function.name, function.positional) if function.source else LIBRARY
