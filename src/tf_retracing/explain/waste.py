"""Turns the faults of every process into findings, each with what it costs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tf_retracing.explain.builds import grouped, joined
from tf_retracing.explain.causes import Cause
from tf_retracing.explain.faults import Fault
from tf_retracing.explain.finding import SHOWN_CHANGES, Finding
from tf_retracing.explain.places import function_name, leading_build, place
from tf_retracing.explain.problem import Problem, new_finding
from tf_retracing.explain.remedy import remedy_for
from tf_retracing.explain.remedy.actions import AsTensor, DropXla, Remedy
from tf_retracing.recording import Build, Origin, Recording


def waste_problems(
    faults: Sequence[tuple[Fault, Recording]], builds: Sequence[Build], directory: Path
) -> Iterator[Problem]:
    """Yield a problem for each fault. A fault that several processes share gives one problem.

    `faults` pairs each fault with the recording of its process.
    """
    for group in grouped(faults, lambda pair: _identity(pair[0])):
        alike = [fault for fault, _ in group]
        largest = max(alike, key=lambda fault: len(fault.builds))
        combined = replace(largest, culprits=joined(fault.culprits for fault in alike))
        remedy = remedy_for(combined, leading_build(largest.culprits), builds)
        processes = list({id(process): process for _, process in group}.values())
        yield Problem(_finding(alike, largest, processes, remedy, directory), remedy, combined, builds)


def _identity(fault: Fault) -> object:
    """Return the key by which faults merge.

    The key is equal for the same fault in another worker, and for all the functions that one library call
    made.
    """
    lead = leading_build(fault.culprits)
    maker = lead.function.maker
    if fault.addition:
        return fault.cause, fault.addition.site
    if fault.cause == Cause.NEW_FUNCTION and maker and maker.call:
        return fault.cause, maker
    return fault.cause, lead.site, lead.function.definition


def _finding(
    faults: Sequence[Fault], largest: Fault, processes: Sequence[Recording], remedy: Remedy, directory: Path
) -> Finding:
    lead = leading_build(largest.culprits)
    site = largest.addition.site if largest.addition else lead.site
    culprits, builds = joined(fault.culprits for fault in faults), joined(fault.builds for fault in faults)
    paths = [change.path for change in largest.changes]
    if largest.cause == Cause.PYTHON_VALUE:
        # The finding names an argument that the remedy changes, rather than a key that has to stay as it is.
        paths = [action.path for action in remedy.only(AsTensor)] or paths
    paths += [path for action in remedy.only(DropXla) for path in action.sized_by]
    # A graph that XLA compiled again counts as one trace, if that trace was recorded.
    compiled = {build.parent for build in culprits if build.xla_compiles}
    compiled &= set(joined(process.builds for process in processes))
    warned = Counter(warning.build for process in processes for warning in process.warnings)
    array = next((build.large_array for build in builds if build.large_array), None)
    reason = remedy.reason + (f" This happens inside {lead.library}." if lead.library else "")
    return replace(
        new_finding(function_name(lead), largest.cause, site, remedy, directory),
        argument=next(iter(paths), None) or None,
        traces=sum(not build.xla_compiles for build in builds) + len(compiled),
        xla_compiles=sum(build.xla_compiles for build in builds),
        seconds=sum(build.total_seconds for fault in faults for build in fault.wasted),
        reason=reason + (f" Each graph holds its own copy of {array}." if array else ""),
        changes=tuple(map(str, largest.changes[:SHOWN_CHANGES])),
        memory_bytes=sum(_held_bytes(fault.wasted) for fault in faults),
        is_lower_bound=_leaves_work_out(largest, lead),
        processes=len(processes),
        warnings=sum(warned[build] for build in builds),
        made_at=_made_at(largest, lead, directory),
    )


def _held_bytes(builds: Sequence[Build]) -> int:
    """Return the memory that the builds added and kept.

    The result is at most the process's growth from the first build to the last. If the process grew by less
    than the builds added, the difference was freed.
    """
    if not builds:
        return 0
    first, last = min(builds, key=lambda build: build.index), max(builds, key=lambda build: build.index)
    growth = last.resident_bytes + last.total_bytes - first.resident_bytes
    return max(min(sum(build.total_bytes for build in builds), growth), 0)


def _leaves_work_out(fault: Fault, lead: Build) -> bool:
    """Return whether the fix also saves untimed work: making models, optimizers or the user's datasets."""
    if fault.cause == Cause.NEW_DATASET:
        return lead.model_call is None
    is_users_function = lead.function.origin is Origin.USER
    return fault.cause == Cause.NEW_MODEL or (fault.cause == Cause.NEW_FUNCTION and not is_users_function)


def _made_at(fault: Fault, lead: Build, directory: Path) -> str | None:
    """Return the line that keeps creating the function, unless the finding already names that line."""
    functions = [
        build.function for build in fault.culprits if build.function.definition == lead.function.definition
    ]
    sites = Counter(function.asked_at or function.maker.site for function in functions if function.maker)
    if fault.cause not in (Cause.NEW_FUNCTION, Cause.NEW_MODEL) or fault.addition or not sites:
        return None
    site = sites.most_common(1)[0][0]
    return None if site == lead.site else f"{place(site, directory)}: {site.text}"
