"""What is noted about each live graph."""

from collections import Counter
from collections.abc import Iterable, Mapping, MutableSequence
from dataclasses import dataclass, field

from tf_retracing.recorder.captures import Reads
from tf_retracing.recording import RUNS, Build, Function


@dataclass(eq=False, slots=True)
class Graph:
    trace: Build | None  # None if it was traced before recording began.
    counters: MutableSequence[int]  # The trace's, if it has one.
    function: Function | None = None
    reads: Reads = field(default_factory=Reads)
    uses_xla: bool | None = None  # None until it first runs.
    is_auto_clustered: bool = False
    compiled: dict[object, Build] = field(default_factory=dict)  # By the shapes of the inputs.
    newest_compile: Build | None = None


def warm_graphs(graphs: Iterable[Graph], runs_before: Mapping[Graph, int]) -> dict[Function, int]:
    """For each function, how many of the graphs that it had before a block ran in that block."""
    older = [graph for graph in graphs if graph.trace is None or graph in runs_before]
    # Both graphs of a function that creates variables share one set of counters.
    ran = {
        id(graph.counters): graph.function
        for graph in older
        if graph.counters[RUNS] > runs_before.get(graph, 0)
    }
    return Counter(filter(None, ran.values()))
