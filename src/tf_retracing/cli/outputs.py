"""Writes what a command has to say, to files and to streams."""

import os
from pathlib import Path
from typing import TextIO

from tf_retracing.errors import UsageError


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
        text = text.replace("→", "->").replace("…", "...")
    print(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream)
