"""Shows edits as a unified diff, and writes them into the user's files."""

import contextlib
import difflib
import io
import os
import shutil
import signal
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tf_retracing.fix.trial import Sources


class RefusedError(Exception):
    """The edits can't be written, and no file has changed."""


def base_folder(edited: Sources) -> Path:
    """Return the folder that the diff's paths start from. `git apply` refuses a path with `..` in it."""
    if all(path.is_relative_to(Path.cwd()) for path in edited):
        return Path.cwd()
    return Path(os.path.commonpath([path.parent for path in edited]))


def unified_diff(originals: Sources, edited: Sources) -> bytes:
    """Return the edits as a unified diff. It is bytes, since each file keeps its own encoding."""
    lines: list[bytes] = []
    for path in sorted(edited):
        name = os.fsencode(path.relative_to(base_folder(edited)).as_posix())
        if b" " in name:
            name += b"\t"  # `patch` would otherwise end the name at the space.
        old, new = (io.BytesIO(sources[path]).readlines() for sources in (originals, edited))
        lines += difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name, b"b/" + name)
    return b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines
    )


def apply_edits(originals: Sources, edited: Sources, started: float) -> None:
    """Write every edited file, or else write none and raise RefusedError.

    A file that was saved after the time `started` is refused, since it may not be the version that ran.
    """
    try:
        with _uninterrupted(), contextlib.ExitStack() as stack:
            copies = {path: stack.enter_context(_copy_beside(path, edited[path])) for path in edited}
            for path in edited:
                if path.read_bytes() != originals[path] or started < path.stat().st_mtime <= time.time():
                    raise RefusedError(f"{path} changed while fix was running")
                if not os.access(path, os.W_OK):
                    raise RefusedError(f"{path} is read-only")
            for path, copy in copies.items():
                copy.replace(path)
    except OSError as error:
        raise RefusedError(f"can't write beside {error.filename}: {error.strerror}") from error


@contextlib.contextmanager
def _copy_beside(path: Path, content: bytes) -> Iterator[Path]:
    """Yield a temporary file beside `path` that holds `content`, with the same owner and permissions."""
    descriptor, name = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        with contextlib.suppress(PermissionError):
            os.chown(name, path.stat().st_uid, path.stat().st_gid)
        shutil.copymode(path, name)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ignore requests to stop. Writing takes only a moment, and the command ends right after it."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    previous = {number: signal.signal(number, signal.SIG_IGN) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
