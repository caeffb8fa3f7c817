"""A stand-in for enum.StrEnum, which Python 3.10 lacks."""

import enum


class TextEnum(str, enum.Enum):
    """An enum whose members compare, hash and print as their strings."""

    def __str__(self) -> str:
        """Return the member's string."""
        return str(self.value)

    def __repr__(self) -> str:
        """Return the repr of the member's string."""
        return repr(self.value)
