"""Finds graphs that repeat one another's random numbers."""

from collections import Counter
from collections.abc import Sequence

from tf_retracing.recording import Build, Origin

CASE = "repeated_noise"
REPEATS = "Its random operations are seeded, so each new graph draws the same numbers as the one before"


def repeating(builds: Sequence[Build]) -> list[Build]:
    """Return the graphs that ran, and that share a seeded stream of random numbers with another."""
    ran = [build for build in builds if build.runs and build.function.origin is not Origin.DATASET]
    graphs = Counter(stream for build in ran for stream in build.random_streams)
    return [build for build in ran if any(graphs[stream] > 1 for stream in build.random_streams)]
