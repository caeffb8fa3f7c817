"""enum.StrEnum, which Python 3.10 lacks."""

import enum


class TextEnum(str, enum.Enum):
    """Its members equal, hash and print as their strings."""

    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return repr(self.value)
