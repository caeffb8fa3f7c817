"""How builds relate to one another."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from tf_retracing.recording import Argument, Build, Origin

Item = TypeVar("Item")


def count_retraces(builds: Sequence[Build]) -> int:
    """How many builds repeat earlier work, not counting those that follow from another."""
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
    """The arguments of some builds, after those of the build that came before them."""
    return [call for call in (builds[0].previous, *(build.arguments for build in builds)) if call is not None]


def feeds(earlier: Sequence[Build], later: Sequence[Build]) -> bool:
    """Whether some of the later stages of tf.data pipelines read from the earlier ones."""
    indices = {build.index for build in earlier}
    return any(not indices.isdisjoint(build.fed_by) for build in later)


def grouped(items: Iterable[Item], key: Callable[[Item], object]) -> list[list[Item]]:
    groups: dict[object, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def joined(groups: Iterable[Sequence[Item]]) -> list[Item]:
    return [item for group in groups for item in group]


def model_of(build: Build) -> int | None:
    return build.model_call.model if build.model_call else None


def method_of(build: Build) -> str | None:
    return build.model_call.method if build.model_call else None


def stage_of(build: Build) -> object:
    return build.model_call.stage if build.model_call else None


def root_of(build: Build) -> Build:
    while build.parent is not None:
        build = build.parent
    return build


def is_outermost(build: Build) -> bool:
    return not build.xla_compiles and build.parent is None and not build.is_routine


def is_nested_own(build: Build) -> bool:
    if build.xla_compiles or build.parent is None or build.is_routine:
        return False
    return build.function.origin is Origin.USER and not root_of(build).is_routine
