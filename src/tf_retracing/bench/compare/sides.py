"""Picks the two sides of a comparison out of a results folder."""

import itertools
import re

from tf_retracing.bench.commits import commit_of
from tf_retracing.bench.compare.intervals import MIN_SAMPLES
from tf_retracing.bench.results import CaseResult, ResultKey
from tf_retracing.errors import UsageError
from tf_retracing.versions import minor_version

SideResults = dict[ResultKey, CaseResult]


def pick_sides(
    results: list[CaseResult], before: str, after: str, tensorflow: str | None
) -> tuple[SideResults, SideResults]:
    """Return the results of two TensorFlow versions, or of two commits on one version."""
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
    return paired(old, new)


def paired(old: list[CaseResult], new: list[CaseResult]) -> tuple[SideResults, SideResults]:
    """Return both sides' results by key. Where a key has several, choose the most comparable pair."""
    before, after = _side(old, other=new), _side(new, other=old)
    for key in before.keys() & after.keys():
        pairs = itertools.product(*([result for result in side if result.key == key] for side in (old, new)))
        before[key], after[key] = max(pairs, key=lambda pair: _fitness(*pair))
    return before, after


def _fitness(old: CaseResult, new: CaseResult) -> tuple[object, ...]:
    """Return a sort key that is highest for the most comparable pair of results.

    The same commit comes first, so that a change of code isn't taken for one of version. Instructions and
    the number of samples come before recency, so that a quick profile doesn't displace a full run.
    """
    samples = min(old.sample_count, new.sample_count, MIN_SAMPLES)
    times = sorted([old.measured_at, new.measured_at])
    are_paired = old.shares_a_run_with(new)
    are_counted = old.has_instructions and new.has_instructions
    return old.commit == new.commit, are_counted, old.machine == new.machine, samples, are_paired, times


def _side(results: list[CaseResult], other: list[CaseResult]) -> SideResults:
    """Return a side's results by key, without optional sweeps and real workloads that `other` didn't run."""
    shared = {result.key for result in other}
    shared_cases = {case for case, _, _ in shared & {result.key for result in results}}

    def is_an_extra(result: CaseResult) -> bool:
        return result.sweep or (result.workload == "real" and result.case in shared_cases)

    return {result.key: result for result in results if result.key in shared or not is_an_extra(result)}


def _is_version(name: str) -> bool:
    return name in ("nightly", "newest", "oldest") or re.match(r"\d+\.\d+", name) is not None


def _of_version(results: list[CaseResult], name: str) -> list[CaseResult]:
    releases = [result for result in results if "dev" not in result.tensorflow]
    if name == "nightly":
        found = [result for result in results if "dev" in result.tensorflow]
    elif name in ("newest", "oldest"):
        versions = [minor_version(result.tensorflow) for result in releases]
        end = (max if name == "newest" else min)(versions, default=())
        found = [result for result in releases if minor_version(result.tensorflow) == end]
    else:
        wanted = name.replace("-", ".") + "."
        eligible = results if "dev" in name else releases
        found = [
            result for result in eligible if f"{result.tensorflow}.".replace("-", ".").startswith(wanted)
        ]
    if not found:
        measured = ", ".join(sorted({result.tensorflow for result in results}, key=minor_version))
        raise UsageError(f"There are no results for TensorFlow {name}. There are for: {measured}.")
    return [result for result in found if result.tensorflow == found[-1].tensorflow]


def _of_commit(results: list[CaseResult], name: str) -> list[CaseResult]:
    commit = commit_of(name) or name
    found = [result for result in results if len(commit) >= 4 and result.commit.startswith(commit)]
    if len({result.commit for result in found}) != 1:
        measured = ", ".join(dict.fromkeys(result.commit[:8] for result in results))
        raise UsageError(f"{name!r} doesn't name one measured commit. There are results for: {measured}.")
    return found
