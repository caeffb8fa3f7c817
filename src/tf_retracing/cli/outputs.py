"""Writes a command's output to files and streams."""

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
    """Raise UsageError if a path can't be written. Call it first, since a program may run for hours."""
    for path in filter(None, paths):
        if path.is_dir():
            raise UsageError(f"can't write {path}: it is a directory")
        if not path.parent.is_dir():
            raise UsageError(f"can't write {path}: its directory doesn't exist")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise UsageError(f"can't write {path}: permission denied")


def write(path: Path, text: str) -> None:
    """Write a file in UTF-8, or raise UsageError."""
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"can't write {path}: {error.strerror}") from error


def show(text: str, stream: TextIO) -> None:
    """Print text, replacing or escaping any characters that the stream can't encode."""
    if not stream.encoding.lower().startswith("utf"):
        text = text.translate(_IN_ASCII)
    with unless_closed(stream):
        print(
            text.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream, flush=True
        )


def show_lines(lines: str) -> None:
    """Print lines to standard output, escaping any control characters in them."""
    show("\n".join(map(printable, lines.split("\n"))), sys.stdout)


@contextlib.contextmanager
def unless_closed(stream: TextIO) -> Iterator[None]:
    """Ignore a closed pipe, so that a reader such as `head` can't change the exit status."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Python flushes the stream again on exit.
