"""Counts, groups and relates builds. A build is one trace, or the XLA compilations of one call."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from tf_retracing.recording import Argument, Build, Origin

Item = TypeVar("Item")


def count_retraces(builds: Sequence[Build]) -> int:
    """Count the builds that repeat earlier work, leaving out those that another repeat brought with it."""
    seen: set[object] = set()
    retraces = 0
    for build in builds:
        if build.xla_compiles:
            retraces += not build.is_first
        elif is_outermost(build):
            key = (build.site, stage_of(build), build.function.definition)
            retraces += not build.is_first or key in seen
            seen.add(key)
        elif is_nested_own(build):
            nested_key = (root_of(build), build.function.definition)
            retraces += nested_key in seen
            seen.add(nested_key)
    return retraces


def calls_of(builds: Sequence[Build]) -> list[Argument]:
    """Return the arguments of each build, starting with those of the build before the first."""
    return [call for call in (builds[0].previous, *(build.arguments for build in builds)) if call is not None]


def feeds(earlier: Sequence[Build], later: Sequence[Build]) -> bool:
    """Return whether any of the later stages of a tf.data pipeline reads from one of the earlier stages."""
    indices = {build.index for build in earlier}
    return any(not indices.isdisjoint(build.fed_by) for build in later)


def grouped(items: Iterable[Item], key: Callable[[Item], object]) -> list[list[Item]]:
    """Group the items by key, in order of first appearance."""
    groups: dict[object, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def joined(groups: Iterable[Sequence[Item]]) -> list[Item]:
    """Concatenate the groups into one list."""
    return [item for group in groups for item in group]


def model_of(build: Build) -> int | None:
    """Return the serial number of the Keras model whose method set off the build, if any."""
    return build.model_call.model if build.model_call else None


def method_of(build: Build) -> str | None:
    """Return the name of the Keras method that set off the build, such as "fit", if any."""
    return build.model_call.method if build.model_call else None


def stage_of(build: Build) -> object:
    """Return the line that the Keras method had reached, which tells apart the datasets of one call."""
    return build.model_call.stage if build.model_call else None


def root_of(build: Build) -> Build:
    """Return the outermost build that this build belongs to, which may be the build itself."""
    while build.parent is not None:
        build = build.parent
    return build


def is_outermost(build: Build) -> bool:
    """Return whether the build is a trace outside any other, and not routine work such as saving."""
    return not build.xla_compiles and build.parent is None and not build.is_routine


def is_nested_own(build: Build) -> bool:
    """Return whether the build traces a user's function inside another trace, and isn't routine work."""
    if build.xla_compiles or build.parent is None or build.is_routine:
        return False
    return build.function.origin is Origin.USER and not root_of(build).is_routine
