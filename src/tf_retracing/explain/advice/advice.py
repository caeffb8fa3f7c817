"""What every adviser returns."""

from typing import NamedTuple


class Advice(NamedTuple):
    reason: str
    fix: str  # With an input_signature, its last line is code.
    case: str | None
    input_signature: str | None = None
