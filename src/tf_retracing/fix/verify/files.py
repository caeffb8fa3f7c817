"""Reads the files that a run wrote, and compares them with another run's."""

import contextlib
import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from tf_retracing.fix.trial import FileContent, Trial
from tf_retracing.fix.verify.evidence import (
    NOISY,
    SELF_DIFFERENCE,
    Different,
    Evidence,
    Runs,
    TrialCriteria,
    combined,
    left_out,
    numbered,
    same,
)
from tf_retracing.fix.verify.text import compare_text
from tf_retracing.fix.verify.values import distance, mismatch
from tf_retracing.recorder.outcomes.summaries import whole

PARSED_BYTES = 10_000_000  # A larger file is compared only by its size and its digest.
# These parts of a SavedModel list its graphs, which a cure changes.
_HOLD_GRAPHS = ("saved_model.pb", "fingerprint.pb", "keras_metadata.pb", "variables.")
_SIZE_SLACK = 0.01  # Rounding changes the size of a compressed file.
# A file's name may hold a time or a process's id, which differ on every run.
_VARYING_NUMBER = re.compile(r"\d[\d:_T.-]{4,}\d|(?<=\.)\d+(?=\.\d+\.v2)")


def read_written(written: Mapping[Path, Path | None]) -> dict[Path, FileContent | None]:
    """Read the private copy of each file that a run wrote, except bytecode and a SavedModel's graphs."""
    found: dict[Path, FileContent | None] = {}
    exports = {path.parent for path in written if path.name == "saved_model.pb"}
    for path, copy in written.items():
        holds_graphs = exports.intersection(path.parents) and path.name.startswith(_HOLD_GRAPHS)
        if not holds_graphs and "__pycache__" not in path.parts:
            with contextlib.suppress(PermissionError):
                found[path] = _content(copy) if copy else None
    return found


def _content(path: Path) -> FileContent:
    digest, size = hashlib.sha1(usedforsecurity=False), path.stat().st_size
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    content = FileContent(size, digest.digest())
    if size <= PARSED_BYTES:
        with contextlib.suppress(ValueError, EOFError):
            if path.suffix == ".npy":
                return content._replace(array=whole(path.name, np.load(path)))
            if b"\0" not in (data := path.read_bytes()):
                return content._replace(text=data.decode(errors="backslashreplace"))
    return content


def compare_files(runs: Runs, criteria: TrialCriteria, is_rounded: bool) -> Evidence:
    """Compare the files that the runs wrote. `is_rounded` is whether their results differed by rounding."""
    if runs.before.files is None:
        return left_out("files, which were written in place")
    old, new, control = map(_by_name, runs.all_three)
    has_steady_names = old.keys() == control.keys()
    pieces: list[Evidence] = []
    for name, (path, _) in {**new, **old}.items():
        place = f"the file {os.path.relpath(path) if path.is_relative_to(Path.cwd()) else path}"
        if name in old and name in new:
            versions = old[name][1], new[name][1], control.get(name, old[name])[1]
            pieces.append(_compare_file(place, versions, runs, criteria, is_rounded))
        elif has_steady_names or (name in old and name in control):
            text = f"it {'no longer' if name in old else 'also'} changed {place}"
            pieces.append(Different(text, is_side_effect=name in old))
        else:
            pieces.append(left_out("files whose names differ on every run"))
    return combined(pieces)


def _by_name(run: Trial) -> dict[tuple[str, int], tuple[Path, FileContent | None]]:
    """Key a run's files by name. Names that differ only in a varying number are told apart by their order."""
    return numbered(sorted((run.files or {}).items()), lambda file: _VARYING_NUMBER.sub("0", str(file[0])))


def _compare_file(
    place: str, versions: Sequence[FileContent | None], runs: Runs, criteria: TrialCriteria, is_rounded: bool
) -> Evidence:
    """Compare one file as text, as an array, or else by size. `versions` has its content in each run."""
    old, new, control = versions
    if old is None or new is None or control is None:
        return same("file") if (old is None) == (new is None) else Different(f"only one run deleted {place}")
    if old.digest == new.digest:
        return same("file")
    if old.text is not None and new.text is not None:
        texts = old.text, new.text, control.text or ""
        return combined([compare_text(place, texts, runs, criteria, is_rounded), same("file")])
    if old.array and new.array and control.array:
        found = mismatch(old.array, new.array)
        allowance = SELF_DIFFERENCE * distance(old.array, control.array)
        if found and found.distance > allowance:
            return Different(f"{place} has {found.text}")
        if found and allowance > NOISY * found.size:
            return left_out("arrays that differ as much between two runs without the edit")
        return same("file")
    slack = _SIZE_SLACK * old.size + SELF_DIFFERENCE * abs(old.size - control.size)
    if abs(old.size - new.size) > slack:
        return Different(f"{place} has {new.size:,} bytes in place of {old.size:,}")
    if old.digest == control.digest and not is_rounded:
        return Different(f"{place} has other contents")
    return left_out("the contents of binary files, which were compared by size")
