"""What to do about a finding, as data. `explain/advice.py` turns it into words, `fix/edits/` into code."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from tf_retracing.recording import Function, Site


@dataclass(frozen=True)
class AsTensor:
    """Pass a Python value, or a list of them, as a tensor."""

    path: str
    types: frozenset[str]  # The Python types of the values, or of a list's items.
    dtypes: tuple[str, ...]  # The dtypes that the graphs gave it, integers first. Empty if unknown.
    is_list: bool
    is_ragged: bool
    may_be_none: bool
    is_used_by_python: bool  # Whether the function also uses it where only a Python value works.


@dataclass(frozen=True)
class Cast:
    """Give a tensor one dtype before the call."""

    path: str
    dtypes: tuple[str, ...]  # The dtypes to try, the likeliest first.


@dataclass(frozen=True)
class FreeSizes:
    """Let one graph take any size, and have the function read sizes when that graph runs."""

    function: Function
    axes: Mapping[str, set[int]]  # Each argument's varying axes, by both positive and negative index.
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
    """Turn XLA off. The other cure, using fewer sizes, is left to the user."""

    switch: XlaSwitch
    site: Site | None = None  # The line that calls compile().
    sized_by: tuple[str, ...] = ()  # The arguments whose values set a size.
    is_needed: bool = True  # False if it is only a guess that those arguments set a size.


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
    # Statements on `model` to run before and after the call, without which the result would differ.
    before: str | None
    after: str | None


@dataclass(frozen=True)
class ByHand:
    """Make a change that needs the user's judgement, so that `fix` can't write it."""

    words: str  # The advice.
    why_no_edit: str  # What `fix` says in place of an edit.


Action = (
    AsTensor | Cast | FreeSizes | DropXla | MakeOnce | WrapOnce | CallOnce | TraceCaller | OnBatch | ByHand
)
ActionType = TypeVar("ActionType", bound=Action)


class Remedy(NamedTuple):
    """Why a finding happened, and the actions that cure it."""

    reason: str  # Why the work was repeated.
    case: str | None  # The name of the case that measures the fix.
    actions: tuple[Action, ...]  # All are needed. The first deals with the main cause.
    assumptions: tuple[str, ...] = ()  # What the remedy assumes, however it is carried out.

    def only(self, kind: type[ActionType]) -> list[ActionType]:
        """Return the actions of one type."""
        return [action for action in self.actions if isinstance(action, kind)]

    @property
    def signature(self) -> str | None:
        """Return the source of the `input_signature` that the remedy suggests, if any."""
        return next((action.signature for action in self.only(FreeSizes)), None)


ONE_MODEL = "Only you know whether one model can stand for all of them."
PAD_INPUTS = "Pad the inputs to a few fixed sizes, such as powers of two, and mask the padding."


def by_hand(reason: str, case: str | None, words: str, why_no_edit: str) -> Remedy:
    """Return a remedy whose only action is left to the user."""
    return Remedy(reason, case, (ByHand(words, why_no_edit),))
