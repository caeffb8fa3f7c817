"""Lists the costliest graphs, with the code that made their operations and what to try."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tf_retracing.explain.account import Family
from tf_retracing.explain.finding import GraphCost
from tf_retracing.explain.places import function_name, place, short_path
from tf_retracing.explain.problem import Problem
from tf_retracing.explain.remedy.phases import what_to_try
from tf_retracing.recording import Author
from tf_retracing.recording.phases import Phase

LISTED_GRAPHS = 10
_LISTED_AUTHORS = 4
_LISTED_SHARE = 0.02


def costliest_graphs(
    families: Sequence[Family], problems: Sequence[Problem], directory: Path
) -> list[GraphCost]:
    """List the graphs that cost the most to build, and the graph that ran for longest."""
    busiest = max(families, key=lambda family: family.seconds[Phase.RUNNING], default=None)
    listed = [family for rank, family in enumerate(families) if rank < LISTED_GRAPHS or family is busiest]
    return [_cost(family, problems, directory) for family in listed]


def _cost(family: Family, problems: Sequence[Problem], directory: Path) -> GraphCost:
    site, builds = family.begun.site, set(family.builds)
    blaming = (rank for rank, problem in enumerate(problems, 1) if builds.intersection(problem.costly_builds))
    number = next(blaming, None)
    advice, case = (f"See finding {number}.", None) if number else what_to_try(family)
    return GraphCost(
        function=function_name(family.roots[0]) if family.roots else family.begun.function.name,
        file=short_path(site.file, directory) if site else None,
        line=site.line if site else None,
        operations=max((root.operations for root in family.roots), default=0),
        constant_bytes=sum(build.constant_bytes for build in family.builds),
        runs=sum(root.runs for root in family.roots),
        phases={str(phase): round(seconds, 6) for phase, seconds in family.seconds.items()},
        made_by=_shares(family, directory),
        advice=advice,
        case=case,
    )


def _shares(family: Family, directory: Path) -> dict[str, float]:
    counts: Counter[str] = Counter()
    for build in family.builds:
        for author, operations in build.authors:
            counts[_label(author, directory)] += operations
    named = [(label, count) for label, count in counts.most_common() if label][:_LISTED_AUTHORS]
    shares = {label: round(count / counts.total(), 3) for label, count in named}
    return {label: share for label, share in shares.items() if share >= _LISTED_SHARE}


def _label(author: Author, directory: Path) -> str:
    return " at ".join(filter(None, [author.role, author.site and place(author.site, directory)]))
