"""What to do about a finding, as data. `explain/advice.py` puts it in words, and `fix/edits/` in code."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from tf_retracing.recording import Function, Site


@dataclass(frozen=True)
class AsTensor:
    """Pass a Python value, or a list of them, as a tensor."""

    path: str
    types: frozenset[str]  # Of the values, or of a list's items.
    dtypes: tuple[str, ...]  # Those that the graphs gave it, integers first. Empty if they don't show.
    is_list: bool
    is_ragged: bool
    may_be_none: bool
    is_used_by_python: bool


@dataclass(frozen=True)
class Cast:
    """Give a tensor one dtype before the call."""

    path: str
    dtypes: tuple[str, ...]  # The likeliest first.


@dataclass(frozen=True)
class FreeSizes:
    """Let one graph take any size, and have the function read sizes when that graph runs."""

    function: Function
    axes: Mapping[str, set[int]]  # Those of each argument that vary, from the front and from the back.
    signature: str | None
    is_distributed: bool


class XlaSwitch(enum.Enum):
    """What turned XLA on."""

    FUNCTION = enum.auto()
    COMPILE = enum.auto()
    KERAS_DEFAULT = enum.auto()
    AUTO_CLUSTERING = enum.auto()


@dataclass(frozen=True)
class DropXla:
    """Turn XLA off. The other way out, fewer sizes, is left to the user."""

    switch: XlaSwitch
    site: Site | None = None  # Of the call to compile().
    sized_by: tuple[str, ...] = ()  # The arguments whose values set a size.
    is_needed: bool = True  # Otherwise, only if those arguments do set one.


@dataclass(frozen=True)
class MakeOnce:
    """Pass the same object on every call."""

    path: str
    is_function: bool
    is_model: bool


@dataclass(frozen=True)
class WrapOnce:
    """Move a `tf.function` to where it is made once."""

    function: Function
    captured: tuple[str, ...]  # Values that it closes over and that change, which must become arguments.


@dataclass(frozen=True)
class CallOnce:
    """Move a call that makes new functions out of its loop."""

    method: str
    site: Site | None  # None if a library makes the call.


@dataclass(frozen=True)
class TraceCaller:
    """Make a `tf.function` of the function that holds a line."""

    site: Site | None


@dataclass(frozen=True)
class OnBatch:
    """Call the form of a Keras method that takes one batch."""

    site: Site | None
    method: str
    replacement: str
    before: str | None  # Statements on `model`, without which the result would differ.
    after: str | None


@dataclass(frozen=True)
class ByHand:
    """Something that takes the user's judgement."""

    words: str
    why_no_edit: str


Action = (
    AsTensor | Cast | FreeSizes | DropXla | MakeOnce | WrapOnce | CallOnce | TraceCaller | OnBatch | ByHand
)
Kind = TypeVar("Kind", bound=Action)


class Remedy(NamedTuple):
    reason: str  # Why the work was repeated.
    case: str | None  # The one that measures it.
    actions: tuple[Action, ...]  # All are needed. The first is for what is most to blame.
    assumptions: tuple[str, ...] = ()  # Those that hold for every way of carrying it out.

    def only(self, kind: type[Kind]) -> list[Kind]:
        return [action for action in self.actions if isinstance(action, kind)]

    @property
    def signature(self) -> str | None:
        return next((action.signature for action in self.only(FreeSizes)), None)


ONE_MODEL = "Only you know whether one model can stand for all of them."


def by_hand(reason: str, case: str | None, words: str, why_no_edit: str) -> Remedy:
    return Remedy(reason, case, (ByHand(words, why_no_edit),))
