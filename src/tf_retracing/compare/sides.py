"""Picks the two sides of a comparison out of a results folder."""

import re
import subprocess

from tf_retracing.errors import UsageError, minor_version
from tf_retracing.results import Table

Key = tuple[str, int]  # A case and a size.
Side = dict[Key, Table]


def pick_sides(tables: list[Table], before: str, after: str, tensorflow: str | None) -> tuple[Side, Side]:
    """Two versions, or two commits on one version. Where several results fit, the latest counts."""
    if _is_version(before) != _is_version(after):
        raise UsageError(f"Give two TensorFlow versions or two commits, not {before!r} and {after!r}.")
    if _is_version(before):
        old, new = (_of_version(tables, name) for name in (before, after))
    else:
        tables = _of_version(tables, tensorflow) if tensorflow else tables
        old, new = (_of_commit(tables, name) for name in (before, after))
        versions = sorted({table.tensorflow for table in old + new}, key=minor_version)
        if len(versions) > 1:
            raise UsageError(
                f"These commits were measured on {', '.join(versions)}. Choose one with --tensorflow."
            )
    return _side(old, other=new), _side(new, other=old)


def _side(tables: list[Table], other: list[Table]) -> Side:
    """Sweeps are optional, so one that only this side ran isn't missing from the other."""
    shared = {(table.case, table.size) for table in other}
    return {(t.case, t.size): t for t in tables if not t.sweep or (t.case, t.size) in shared}


def _is_version(name: str) -> bool:
    return name in ("nightly", "newest") or re.match(r"\d+\.\d+", name) is not None


def _of_version(tables: list[Table], name: str) -> list[Table]:
    releases = [table for table in tables if "dev" not in table.tensorflow]
    if name == "nightly":
        found = [table for table in tables if "dev" in table.tensorflow]
    elif name == "newest":
        newest = max((minor_version(table.tensorflow) for table in releases), default=())
        found = [table for table in releases if minor_version(table.tensorflow) == newest]
    else:
        wanted = name.replace("-", ".") + "."
        found = [
            t
            for t in (tables if "dev" in name else releases)
            if f"{t.tensorflow}.".replace("-", ".").startswith(wanted)
        ]
    if not found:
        measured = ", ".join(sorted({table.tensorflow for table in tables}, key=minor_version))
        raise UsageError(f"There are no results for TensorFlow {name}. There are for: {measured}.")
    return [table for table in found if table.tensorflow == found[-1].tensorflow]


def _of_commit(tables: list[Table], name: str) -> list[Table]:
    commit = _resolve(name)
    found = [table for table in tables if len(commit) >= 4 and table.commit.startswith(commit)]
    if len({table.commit for table in found}) != 1:
        measured = ", ".join(dict.fromkeys(table.commit[:8] for table in tables))
        raise UsageError(f"{name!r} doesn't name one measured commit. There are results for: {measured}.")
    return found


def _resolve(name: str) -> str:
    """A branch or tag's hash. Outside a checkout, the name has to be a hash already."""
    command = ["git", "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"]
    try:
        return subprocess.run(command, capture_output=True, text=True).stdout.strip() or name
    except FileNotFoundError:
        return name
