"""Reads the files that a run wrote, and compares them with another run's."""

import contextlib
import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from tf_retracing.fix.trial import Content, Trial
from tf_retracing.fix.verify.evidence import (
    NOISY,
    SELF_DIFFERENCE,
    Claim,
    Different,
    Evidence,
    Runs,
    combined,
    left_out,
    same,
)
from tf_retracing.fix.verify.text import Text, compare_text
from tf_retracing.fix.verify.values import distance, mismatch
from tf_retracing.recorder.outcomes.summaries import whole

PARSED_BYTES = 10_000_000  # A larger file is known by its size and its digest.
# These parts of a SavedModel list its graphs, which a cure changes.
_HOLD_GRAPHS = ("saved_model.pb", "fingerprint.pb", "keras_metadata.pb", "variables.")
_SIZE_SLACK = 0.01  # Rounding changes the size of a compressed file.
Name = tuple[str, int]


def read_written(written: Mapping[Path, Path | None]) -> dict[Path, Content | None]:
    found: dict[Path, Content | None] = {}
    exports = {path.parent for path in written if path.name == "saved_model.pb"}
    for path, copy in written.items():
        if (
            not (exports.intersection(path.parents) and path.name.startswith(_HOLD_GRAPHS))
            and "__pycache__" not in path.parts
        ):
            with contextlib.suppress(PermissionError):
                found[path] = _content(copy) if copy else None
    return found


def _content(path: Path) -> Content:
    digest, size = hashlib.sha1(usedforsecurity=False), path.stat().st_size
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    content = Content(size, digest.digest())
    if size <= PARSED_BYTES:
        with contextlib.suppress(ValueError, EOFError):
            if path.suffix == ".npy":
                return content._replace(array=whole(path.name, np.load(path)))
            if b"\0" not in (data := path.read_bytes()):
                return content._replace(text=data.decode(errors="backslashreplace"))
    return content


def compare_files(runs: Runs, claim: Claim, *, is_rounded: bool) -> Evidence:
    if runs.before.files is None:
        return left_out("files, which were written in place")
    return combined(_pieces(runs, claim, is_rounded))


def _pieces(runs: Runs, claim: Claim, is_rounded: bool) -> Iterator[Evidence]:
    old, new, twice = (_by_name(run) for run in (runs.before, runs.after, runs.again or runs.before))
    has_steady_names = old.keys() == twice.keys()
    for name, (path, _) in {**new, **old}.items():
        place = os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
        if name in old and name in new:
            contents = old[name][1], new[name][1], twice.get(name, old[name])[1]
            yield _compare(f"the file {place}", *contents, runs, claim, is_rounded)
        elif has_steady_names or (name in old and name in twice):
            text = f"it {'no longer' if name in old else 'also'} changed the file {place}"
            yield Different(text, is_side_effect=name in old)
        else:
            yield left_out("files whose names differ on every run")


def _by_name(run: Trial) -> dict[Name, tuple[Path, Content | None]]:
    """A name may hold a time or a process's number, so long numbers in it count only by their order."""
    counts: Counter[str] = Counter()
    named = {}
    for path, content in sorted((run.files or {}).items()):
        form = re.sub(r"\d[\d:_T.-]{4,}\d|(?<=\.)\d+(?=\.\d+\.v2)", "0", str(path))
        named[form, counts[form]] = path, content
        counts[form] += 1
    return named


def _compare(
    place: str,
    old: Content | None,
    new: Content | None,
    twice: Content | None,
    runs: Runs,
    claim: Claim,
    is_rounded: bool,
) -> Evidence:
    if old is None or new is None or twice is None:
        return same("file") if (old is None) == (new is None) else Different(f"only one run deleted {place}")
    if old.digest == new.digest:
        return same("file")
    if old.text is not None and new.text is not None:
        again = Text(twice.text or "", runs.again) if runs.again else None
        before, after = Text(old.text, runs.before), Text(new.text, runs.after)
        return combined(
            [compare_text(place, before, after, again, claim, is_rounded=is_rounded), same("file")]
        )
    if old.array and new.array and twice.array:
        found = mismatch(old.array, new.array)
        allowance = SELF_DIFFERENCE * distance(old.array, twice.array)
        if found and found.distance > allowance:
            return Different(f"{place} has {found.text}")
        is_noise = found and allowance > NOISY * found.size
        return (
            left_out("arrays that differ as much between two runs without the edit")
            if is_noise
            else same("file")
        )
    slack = _SIZE_SLACK * old.size + SELF_DIFFERENCE * abs(old.size - twice.size)
    if abs(old.size - new.size) > slack:
        return Different(f"{place} has {new.size:,} bytes in place of {old.size:,}")
    if old.digest == twice.digest and not is_rounded:
        return Different(f"{place} has other contents")
    return left_out("the contents of binary files, which were compared by size")
