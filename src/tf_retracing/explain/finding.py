"""The public records of a report: a finding, and the cost of a graph."""

from dataclasses import dataclass

from tf_retracing.explain.causes import Cause

SHOWN_CHANGES = 3


@dataclass(frozen=True)
class Finding:
    """One thing to fix: repeated work, a needlessly large graph, or a wrong answer or error from tracing.

    Attributes:
        function: The name of the function that was traced or compiled.
        cause: One of the [causes](explain.md#causes), such as `shape`.
        argument: The path to the argument that varied most, or the name of a stale value. None if no
            argument is to blame.
        file: The file of the innermost line of your own code, or its cell in a notebook. A file under the
            working directory is named relative to it. None if no line of yours was found.
        line: The line in that file.
        source: The text of that line.
        traces: The graphs built, including the first and those of nested functions.
        xla_compiles: The XLA compilations of those graphs.
        seconds: The time lost to tracing, optimizing, compiling and building Keras's pipelines. It leaves
            out what the first call needed.
        reason: Why the work was repeated, or the graph is large.
        changes: The arguments that varied most, each with a few of its values, or the copied arrays.
        fix: What to do about it.
        input_signature: The source of a signature that accepts every call seen. None if a signature isn't
            the fix, or can't be written.
        case: The name of the case that measures the fix, or None.
        memory_bytes: The resident memory that the needless graphs added and that wasn't given back.
        is_lower_bound: Whether the fix also saves work that `seconds` leaves out, such as building models.
        processes: How many processes had this finding. The costs are summed over them.
        warnings: How many of TensorFlow's retracing warnings it explains.
        made_at: Your line that creates the function again and again, if that isn't the finding's line.
    """

    function: str
    cause: Cause
    argument: str | None
    file: str | None
    line: int | None
    source: str
    traces: int
    xla_compiles: int
    seconds: float
    reason: str
    changes: tuple[str, ...]
    fix: str
    input_signature: str | None
    case: str | None
    memory_bytes: int = 0
    is_lower_bound: bool = False
    processes: int = 1
    warnings: int = 0
    made_at: str | None = None


@dataclass(frozen=True)
class GraphCost:
    """The cost of the graphs that one function built for one calling line, nested functions included.

    Attributes:
        function: The function's name.
        file: The file of your own line that called it, as in a [`Finding`][tf_retracing.Finding].
        line: The line in that file.
        operations: The operations in its largest graph and the functions that the graph calls. Zero if no
            trace ended.
        constant_bytes: The size of the constants that were copied into its graphs.
        runs: How often its graphs were called from Python. The calls that tf.data makes aren't seen.
        phases: Its seconds in each phase.
        made_by: The lines, layers, gradients or optimizer that made the most operations, each with its share.
        advice: What to try for its largest phase.
        case: The name of the case that measures that advice, or None.
    """

    function: str
    file: str | None
    line: int | None
    operations: int
    constant_bytes: int
    runs: int
    phases: dict[str, float]
    made_by: dict[str, float]
    advice: str
    case: str | None
