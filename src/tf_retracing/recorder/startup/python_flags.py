"""Reads the interpreter's own flags from a command line.

Every Python that a program starts imports this module, so it must work on old versions too.
"""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def is_python(program: str) -> bool:
    """Return whether a program's name is that of a Python, such as python3.13t or pythonw.exe."""
    return os.path.basename(program).lower().replace(".exe", "").rstrip("0123456789.dtw") == "python"


def split_flags(words: "Sequence[str]") -> "tuple[list[str], list[str]]":
    """Split the words after `python` into the interpreter's flags, one to a word, and the program.

    `-IWerror -mapp x` gives ["-I", "-Werror"] and ["-m", "app", "x"].
    """
    flags: list[str] = []
    rest = list(words)
    while rest and rest[0].startswith("-") and rest[0] not in ("-", "--"):
        word = rest.pop(0)
        flag, attached = word[:2], word[2:]
        if flag in ("-c", "-m"):
            return flags, [flag, *([attached] if attached else []), *rest]
        if word in ("-W", "-X") and rest:
            flags.append(word + rest.pop(0))
        elif word == "--check-hash-based-pycs" and rest:
            flags += [word, rest.pop(0)]
        elif flag in ("-W", "-X", "--") or not attached:
            flags.append(word)
        else:
            rest[:0] = [flag, f"-{attached}"]
    return flags, rest


def hides_sitecustomize(flags: "Sequence[str]") -> bool:
    """Return whether these flags stop Python from running the sitecustomize on PYTHONPATH."""
    return not {"-I", "-E", "-S"}.isdisjoint(flags)
