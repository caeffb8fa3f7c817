"""The inputs and the results of a comparison between two runs."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from tf_retracing.fix.trial import Trial

# The edited run may differ from the baseline by this many times as much as the control run does.
SELF_DIFFERENCE = 10
# Where that allowance is over this share of a value's size, the value is too noisy to compare.
NOISY = 0.02
Item = TypeVar("Item")


class Same(NamedTuple):
    """The runs agree in everything that could be compared."""

    compared: Counter[str]  # How many results, lines, files and so on agreed.
    left_out: Counter[str]  # How many things couldn't be compared, for each reason.


class Different(NamedTuple):
    """The edit changed something."""

    where: str
    is_side_effect: bool = False  # Whether every call agreed, and only output or files didn't.


class Unknown(NamedTuple):
    """The runs can't show whether the edit changed something."""

    why: str


Evidence = Same | Different | Unknown


class Runs(NamedTuple):
    """The baseline, the run with the edit, and the control run, which is made only if those two differ."""

    before: Trial
    after: Trial
    # This has no edit, but its floats are nudged and its clocks sped up, to show the program's own noise.
    control: Trial | None = None

    @property
    def all_three(self) -> tuple[Trial, Trial, Trial]:
        """Return the three runs. The baseline stands in for a missing control run, which allows no noise."""
        return self.before, self.after, self.control or self.before


class TrialCriteria(NamedTuple):
    """How the runs of one edit are to be judged."""

    function: str  # The name under which the calls that the edit changes are logged.
    changes_dtypes: bool = False  # Whether results may have other dtypes, since the edit adds a cast.
    must_be_faster: bool = False  # An edit that gives up XLA has to be faster in return.
    markers: tuple[str, ...] = ()  # Patterns for the printed lines that only announce a trace.
    reports_memory: bool = False  # Whether the program may print its memory use, which a cure changes.


def combined(pieces: Iterable[Evidence]) -> Evidence:
    """Return the first piece that isn't `Same`, since later ones may follow from it, or else their sum."""
    total = Same(Counter(), Counter())
    for piece in pieces:
        if not isinstance(piece, Same):
            return piece
        total.compared.update(piece.compared)
        total.left_out.update(piece.left_out)
    return total


def same(what: str, count: int = 1) -> Same:
    """Return evidence that `count` things of one kind agreed."""
    return Same(Counter({what: count}), Counter())


def left_out(why: str, count: int = 1) -> Same:
    """Return evidence that `count` things couldn't be compared."""
    return Same(Counter(), Counter({why: count}))


def numbered(items: Iterable[Item], name_of: Callable[[Item], str]) -> dict[tuple[str, int], Item]:
    """Key each item by its name and its place among the items of that name, to pair it with another run's."""
    counts: Counter[str] = Counter()
    keyed = {}
    for item in items:
        name = name_of(item)
        keyed[name, counts[name]] = item
        counts[name] += 1
    return keyed
