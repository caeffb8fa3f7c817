"""The recorder's state for each live graph."""

from collections import Counter
from collections.abc import Iterable, Mapping, MutableSequence
from dataclasses import dataclass, field

from tf_retracing.recorder.captures import Reads
from tf_retracing.recording import RUNS, Build, Function


@dataclass(eq=False, slots=True)
class GraphState:
    """What the recorder knows about one live graph."""

    trace: Build | None  # None if the graph was traced before recording began.
    counters: MutableSequence[int]  # Shared with the trace, if there is one.
    function: Function | None = None
    reads: Reads = field(default_factory=Reads)
    uses_xla: bool | None = None  # None until the graph first runs.
    is_auto_clustered: bool = False
    compiled: dict[object, Build] = field(default_factory=dict)  # Keyed by the shapes of the inputs.
    newest_compile: Build | None = None


def warm_graphs(graphs: Iterable[GraphState], runs_before: Mapping[GraphState, int]) -> dict[Function, int]:
    """Count, for each function, the graphs that were traced before a block and ran inside it."""
    older = [graph for graph in graphs if graph.trace is None or graph in runs_before]
    # Both graphs of a function that creates variables share one set of counters.
    ran = {
        id(graph.counters): graph.function
        for graph in older
        if graph.counters[RUNS] > runs_before.get(graph, 0)
    }
    return Counter(filter(None, ran.values()))
