"""Picks the two sides of a comparison out of a results folder."""

import itertools
import re

from tf_retracing.bench.commits import commit_of
from tf_retracing.bench.compare.intervals import MIN_SAMPLES
from tf_retracing.bench.results import CaseResult, ResultKey
from tf_retracing.errors import UsageError
from tf_retracing.versions import minor_version

Side = dict[ResultKey, CaseResult]


def pick_sides(
    results: list[CaseResult], before: str, after: str, tensorflow: str | None
) -> tuple[Side, Side]:
    """Two versions, or two commits on one version."""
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


def paired(old: list[CaseResult], new: list[CaseResult]) -> tuple[Side, Side]:
    """Where a case has several results on a side, the two that are best compared with each other count."""
    before, after = _side(old, other=new), _side(new, other=old)
    for key in before.keys() & after.keys():
        pairs = itertools.product(*([result for result in side if result.key == key] for side in (old, new)))
        before[key], after[key] = max(pairs, key=lambda pair: _fitness(*pair))
    return before, after


def _fitness(old: CaseResult, new: CaseResult) -> tuple[object, ...]:
    """A quick profile must not displace a real run, nor a change of code pass for a change of version."""
    samples = min(old.sample_count, new.sample_count, MIN_SAMPLES)
    times = sorted([old.measured_at, new.measured_at])
    are_paired = old.shares_a_run_with(new)
    return old.commit == new.commit, old.machine == new.machine, samples, are_paired, times


def _side(results: list[CaseResult], other: list[CaseResult]) -> Side:
    """Sweeps and real workloads are optional, so what only this side ran isn't missing from the other."""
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
        end = (max if name == "newest" else min)(
            (minor_version(each.tensorflow) for each in releases), default=()
        )
        found = [result for result in releases if minor_version(result.tensorflow) == end]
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
    commit = commit_of(name) or name
    found = [result for result in results if len(commit) >= 4 and result.commit.startswith(commit)]
    if len({result.commit for result in found}) != 1:
        measured = ", ".join(dict.fromkeys(result.commit[:8] for result in results))
        raise UsageError(f"{name!r} doesn't name one measured commit. There are results for: {measured}.")
    return found
