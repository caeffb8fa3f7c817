"""What a comparison of two runs can find, and the runs that it is given."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from tf_retracing.fix.trial import Trial

# An edited run may differ by this many times as much as the program differs from itself.
SELF_DIFFERENCE = 10
# Where that allowance is over this share of a value's size, the value shows nothing either way.
NOISY = 0.02


class Same(NamedTuple):
    compared: Counter[str]  # Such as how many results, lines and files.
    left_out: Counter[str]  # What couldn't be compared, by the reason.


class Different(NamedTuple):
    where: str
    is_side_effect: bool = False  # Whether every call agreed, and only output or files didn't.


class Unknown(NamedTuple):
    why: str


Evidence = Same | Different | Unknown


class Runs(NamedTuple):
    before: Trial
    after: Trial
    again: Trial | None = None  # As `before`, but for rounding and clocks. Made only to explain a difference.


class Claim(NamedTuple):
    """What an edit says of itself."""

    affects: str  # The name under which the calls that it changes are logged.
    changes_dtypes: bool = False
    must_win: bool = False  # Whether it gives something up, so that it has to be faster.
    markers: tuple[str, ...] = ()  # Patterns of the lines that only mark a trace.
    reports_memory: bool = False  # Whether the program can print its own size, which a cure changes.


def combined(pieces: Iterable[Evidence]) -> Evidence:
    """The first that isn't Same, since later ones may follow from it."""
    total = Same(Counter(), Counter())
    for piece in pieces:
        if not isinstance(piece, Same):
            return piece
        total.compared.update(piece.compared)
        total.left_out.update(piece.left_out)
    return total


def same(what: str, count: int = 1) -> Same:
    return Same(Counter({what: count}), Counter())


def left_out(why: str, count: int = 1) -> Same:
    return Same(Counter(), Counter({why: count}))
