"""Writes what a command has to say, to files and to streams."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from tf_retracing.errors import UsageError
from tf_retracing.explain.render import printable

_IN_ASCII = str.maketrans({"→": "->", "…": "...", "×": "x", "±": "+-"})


def check_writable(*paths: Path | None) -> None:
    """A program may run for hours before a bad path would show."""
    for path in filter(None, paths):
        if path.is_dir():
            raise UsageError(f"can't write {path}: it is a directory")
        if not path.parent.is_dir():
            raise UsageError(f"can't write {path}: its directory doesn't exist")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise UsageError(f"can't write {path}: permission denied")


def write(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"can't write {path}: {error.strerror}") from error


def show(text: str, stream: TextIO) -> None:
    if not stream.encoding.lower().startswith("utf"):
        text = text.translate(_IN_ASCII)
    with unless_closed(stream):
        print(
            text.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream, flush=True
        )


def show_lines(lines: str) -> None:
    """To standard output, with any control characters in users' text escaped."""
    show("\n".join(map(printable, lines.split("\n"))), sys.stdout)


@contextlib.contextmanager
def unless_closed(stream: TextIO) -> Iterator[None]:
    """A reader such as `head` may stop early. The exit status must still be the command's verdict."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Python flushes it again on exit.
