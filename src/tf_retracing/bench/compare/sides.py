"""Picks the two sides of a comparison out of a results folder."""

import re
import subprocess

from tf_retracing.bench.results import CaseResult, ResultKey
from tf_retracing.errors import UsageError
from tf_retracing.versions import minor_version

Side = dict[ResultKey, CaseResult]


def pick_sides(
    results: list[CaseResult], before: str, after: str, tensorflow: str | None
) -> tuple[Side, Side]:
    """Two versions, or two commits on one version. Where several results fit, the latest counts."""
    if _is_version(before) != _is_version(after):
        raise UsageError(f"Give two TensorFlow versions or two commits, not {before!r} and {after!r}.")
    if _is_version(before):
        old, new = (_of_version(results, name) for name in (before, after))
    else:
        results = _of_version(results, tensorflow) if tensorflow else results
        old, new = (_of_commit(results, name) for name in (before, after))
        versions = sorted({result.tensorflow for result in old + new}, key=minor_version)
        if len(versions) > 1:
            raise UsageError(
                f"These commits were measured on {', '.join(versions)}. Choose one with --tensorflow."
            )
    return _side(old, other=new), _side(new, other=old)


def _side(results: list[CaseResult], other: list[CaseResult]) -> Side:
    """Sweeps and real workloads are optional, so what only this side ran isn't missing from the other."""
    shared = {result.key for result in other}
    shared_cases = {case for case, _, _ in shared & {result.key for result in results}}

    def is_an_extra(result: CaseResult) -> bool:
        return result.sweep or (result.workload == "real" and result.case in shared_cases)

    return {result.key: result for result in results if result.key in shared or not is_an_extra(result)}


def _is_version(name: str) -> bool:
    return name in ("nightly", "newest") or re.match(r"\d+\.\d+", name) is not None


def _of_version(results: list[CaseResult], name: str) -> list[CaseResult]:
    releases = [result for result in results if "dev" not in result.tensorflow]
    if name == "nightly":
        found = [result for result in results if "dev" in result.tensorflow]
    elif name == "newest":
        newest = max((minor_version(result.tensorflow) for result in releases), default=())
        found = [result for result in releases if minor_version(result.tensorflow) == newest]
    else:
        wanted = name.replace("-", ".") + "."
        found = [
            t
            for t in (results if "dev" in name else releases)
            if f"{t.tensorflow}.".replace("-", ".").startswith(wanted)
        ]
    if not found:
        measured = ", ".join(sorted({result.tensorflow for result in results}, key=minor_version))
        raise UsageError(f"There are no results for TensorFlow {name}. There are for: {measured}.")
    return [result for result in found if result.tensorflow == found[-1].tensorflow]


def _of_commit(results: list[CaseResult], name: str) -> list[CaseResult]:
    commit = _resolve(name)
    found = [result for result in results if len(commit) >= 4 and result.commit.startswith(commit)]
    if len({result.commit for result in found}) != 1:
        measured = ", ".join(dict.fromkeys(result.commit[:8] for result in results))
        raise UsageError(f"{name!r} doesn't name one measured commit. There are results for: {measured}.")
    return found


def _resolve(name: str) -> str:
    """A branch or tag's hash. Outside a checkout, the name has to be a hash already."""
    command = ["git", "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"]
    try:
        return subprocess.run(command, capture_output=True, text=True).stdout.strip() or name
    except FileNotFoundError:
        return name
