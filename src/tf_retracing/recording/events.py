"""What the recorder writes down. Plain data: nothing here refers to a user's object, a tensor or a graph."""

import enum
from collections.abc import MutableSequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tf_retracing.recording.phases import Span, Thread

Shape = tuple[int | None, ...] | None
PER_REPLICA = "PerReplica"  # The type name of a value that tf.distribute has split among replicas.
VARARGS = "*args"  # The type name of the tuple in which a function collects its further arguments.
GRADIENTS = "gradients"  # The role of the Author that made the operations of a gradient.
# The places in Build.counters.
RUNS, LAST_RUN, START_NANOSECONDS, START_BYTES, RUN_NANOSECONDS = range(5)


class Kind(enum.IntEnum):  # An int hashes quickly, and every Argument is hashed.
    """How TensorFlow tells one value of an argument from another."""

    TENSOR = enum.auto()
    VARIABLE = enum.auto()
    VALUE = enum.auto()
    OBJECT = enum.auto()
    CONTAINER = enum.auto()
    OPAQUE = enum.auto()


class RaggedLayout(NamedTuple):
    ragged_rank: int
    row_splits_dtype: str


class Argument(NamedTuple):
    """One node of a cache key. The root is a container whose children are the parameters."""

    kind: Kind
    type_name: str
    text: str = ""
    digest: int | None = None  # Tells apart values with the same text. Only its equality means anything.
    shape: Shape = None
    dtype: str = ""
    children: tuple[tuple[str, "Argument"], ...] = ()  # Each under its accessor, such as "['ids']".
    ragged: RaggedLayout | None = None
    is_named_tuple: bool = False
    is_model: bool = False  # Or a layer, or another tf.Module.


class Origin(enum.Enum):
    """Who made a traced function."""

    USER = enum.auto()
    LIBRARY = enum.auto()
    KERAS = enum.auto()
    OPTIMIZER = enum.auto()
    DATASET = enum.auto()
    PFOR = enum.auto()
    SAVED_MODEL = enum.auto()


class Site(NamedTuple):
    """A line of source."""

    file: str
    line: int
    text: str = ""


class ModelCall(NamedTuple):
    """A call to a Keras model's fit, evaluate, predict or the like."""

    model: int  # A serial number.
    name: str
    stage: int  # The line that the method had reached: fit prepares its two datasets on different lines.
    keras: tuple[int, ...] = ()  # Its major and minor version.

    @property
    def method(self) -> str:
        return self.name.rpartition(".")[2]


class Maker(NamedTuple):
    """The user's line that made a `tf.function`, and the library's function that did it for them, if any."""

    site: Site
    call: str | None = None


class ModelSettings(NamedTuple):
    """Of the Keras model whose method set off a build."""

    is_distributed: bool = False
    uses_ema: bool = False
    # For XLA compilations alone:
    jit_compile: bool = False
    defaults_to_xla: bool = False
    trainable: int | None = None  # For a trace of training, a digest of which layers are.


class Addition(NamedTuple):
    """A call of the user's that gave a library's object new variables, such as a policy or a task."""

    site: Site
    call: str | None  # The name of the library's function.
    owner: int  # The object's serial number.
    after: int  # The index of the newest build then, so calls with no trace in between are one addition.


class Held(NamedTuple):
    """Something that a wrapped function closes over, or the object that it is bound to."""

    name: str
    kind: Kind
    label: str  # Such as its class.
    identity: int  # Only its equality means anything.
    handed_to: str | None = None  # The function that did the wrapping, if this was one of its parameters.


class Syntax(enum.Enum):
    """Something that a function's source does with a parameter."""

    PYTHON_ONLY = enum.auto()  # Such as formatting it, or passing it to NumPy.
    INDEX = enum.auto()
    FRACTIONAL = enum.auto()  # Division, or arithmetic with a float.


class NumberUse(NamedTuple):
    """What became of a Python number in one trace."""

    path: str
    dtypes: tuple[str, ...]  # Of the graph's constants that have its value.
    float_dtypes: tuple[str, ...]  # Of all the graph's small constants.
    syntax: tuple[Syntax, ...]


class Author(NamedTuple):
    """The code that made some of a graph's operations."""

    role: str  # Such as "Dense layers" or "Adam optimizer". Empty if the line made them itself.
    site: Site | None  # The innermost line of the user's within the trace.


class Loop(NamedTuple):
    """A Python loop that ran while tracing, and made the same operations again and again."""

    site: Site | None  # The loop's own line, or else the user's line that led to it.
    library: str | None  # The package that has the loop, unless the user wrote it.
    layer: str  # The class of the Keras layer that was being called, if the loop is that layer's.
    is_recurrent_layer: bool  # Whether it is the loop that Keras's unroll=True asks for.
    is_in_graph_loop: bool  # Then one call of the graph may run the copies any number of times.
    copies: int = 0
    operations: int = 0


@dataclass(eq=False, frozen=True, slots=True)
class Function:
    """One `tf.function` object, which has a cache of its own."""

    name: str
    definition: tuple[object, ...]  # Equal for all the objects that wrap the same code.
    origin: Origin
    source: Site | None = None
    is_method: bool = False
    wraps_model: bool = False
    jit_compile: bool = False
    reduce_retracing: bool = False
    positional: tuple[str, ...] = ()
    varargs: str | None = None
    defaults: tuple[tuple[str, Argument], ...] = ()
    is_forwarded: bool = False  # Whether tf.distribute calls it through a wrapper of *args and **kwargs.
    maker: Maker | None = None
    asked_at: Site | None = (
        None  # Where the maker is a helper that wraps any function, the line that called it.
    )
    held: tuple[Held, ...] = ()


@dataclass(eq=False, slots=True)
class Build:
    """One trace, or the XLA compilations that one call set off."""

    function: Function
    index: int  # Builds are numbered as they start.
    site: Site | None
    model_call: ModelCall | None
    arguments: Argument | None
    is_first: bool  # The function's first trace, or the graph's first compilation.
    previous: Argument | None = None  # The arguments of the build before, which a recording may have missed.
    parent: "Build | None" = None  # The trace that this one ran inside, completes or compiles.
    is_routine: bool = False  # Part of creating variables, a gradient, saving or loading: never a retrace.
    xla_compiles: int = 0  # Zero for a trace.
    seconds: float = 0.0  # Without those of nested traces.
    variables: frozenset[int] = frozenset()  # Serial numbers of those that the graph captures.
    library: str | None = None  # The package, other than TensorFlow and Keras, that the site called into.
    replica: int = 0  # Of the tf.distribute replica that traced it.
    is_auto_clustered: bool = False
    architecture: int = 0  # A digest of the operations and the variables' shapes, if it has variables.
    number_uses: tuple[NumberUse, ...] = ()
    large_array: str | None = None  # Names an array that was copied into the graph.
    fed_by: tuple[int, ...] = ()  # For a stage of a tf.data pipeline, the indices of those that feed it.
    addition: Addition | None = None  # The latest that made variables which it captures, on another line.
    sized_by: tuple[str, ...] = ()  # For XLA compilations, the parameters whose values set a size.
    random_streams: frozenset[int] = frozenset()  # A digest of each seeded random operation's seeds.
    settings: ModelSettings = field(default_factory=ModelSettings)
    started: float = 0.0  # Seconds since 1970.
    resident_bytes: int = 0  # The process's memory when it started.
    grown_bytes: int = 0  # What it added to that, without nested traces.
    operations: int = 0  # In the graph, with the functions that it calls.
    runs_a_loop: bool = False  # Whether the graph has a loop of its own, such as over tf.range.
    constant_bytes: int = 0  # Without those of nested traces.
    authors: tuple[tuple[Author, int], ...] = ()  # With how many operations each made in this trace.
    loops: tuple[Loop, ...] = ()
    # These change after the build is recorded. In a saved recording they live in a mapped file.
    counters: MutableSequence[int] = field(default_factory=lambda: [0, -1, 0, 0, 0])

    @property
    def runs(self) -> int:
        return self.counters[RUNS]

    @property
    def last_run(self) -> int:
        """The index of the newest build when this one last ran."""
        return self.counters[LAST_RUN]

    @property
    def total_seconds(self) -> float:
        """With the time to optimise the graph on its first run, or to start Keras's pipeline."""
        return self.seconds + self.counters[START_NANOSECONDS] / 1e9

    @property
    def total_bytes(self) -> int:
        return self.grown_bytes + self.counters[START_BYTES]


class RetracingWarning(NamedTuple):
    """TensorFlow's own."""

    message: str
    build: Build | None  # The trace that set it off.


class StaleCapture(NamedTuple):
    """A graph ran although a value that was read while tracing it had changed."""

    build: Build
    name: str
    traced: str
    current: str
    read_at: Site | None
    run_at: Site | None
    is_setting: bool = False  # Of a Keras object. Then `read_at` is the line that changed it.


class LateVariable(NamedTuple):
    """A trace raised because it tried to create a variable."""

    function: Function
    call_at: Site | None
    created_at: Site | None
    owner: str | None  # The name of its class.
    is_optimizer: bool
    has_build: bool = True  # Keras 2's legacy optimizers don't.


class TraceBegun(NamedTuple):
    """A trace has begun. Its Build is recorded only if it ends well."""

    build: int  # Its index.
    outermost: int  # The index of the outermost trace in progress, which may be this one.
    function: Function
    site: Site | None


class CopiedArray(NamedTuple):
    """An array became a constant of a graph. It is recorded at once, since the process may die of it."""

    build: int
    site: Site | None
    library: str | None  # The package, other than TensorFlow and Keras, that the site called into.
    description: str
    size_bytes: int
    was_refused: bool  # For being over TensorFlow's limit of 2 GB.


class XlaTotal(NamedTuple):
    """The runtime's own count, which includes compilations that no call can be blamed for."""

    compiles: int


class Unseen(NamedTuple):
    """Something that the recorder couldn't look at."""

    reason: str


Event = (
    Build
    | TraceBegun
    | Span
    | Thread
    | CopiedArray
    | RetracingWarning
    | StaleCapture
    | LateVariable
    | XlaTotal
    | Unseen
)


@dataclass
class Recording:
    """Everything seen in one process, or in one block."""

    builds: list[Build] = field(default_factory=list)
    warnings: list[RetracingWarning] = field(default_factory=list)
    stale_captures: list[StaleCapture] = field(default_factory=list)
    late_variables: list[LateVariable] = field(default_factory=list)
    begun: dict[int, TraceBegun] = field(default_factory=dict)  # By the index of the build.
    spans: dict[int, Span] = field(default_factory=dict)  # By their numbers, as the threads are.
    threads: dict[int, Thread] = field(default_factory=dict)
    copied_arrays: list[CopiedArray] = field(default_factory=list)
    unseen: set[str] = field(default_factory=set)
    counted_compiles: int = 0
    saw_tensorflow: bool = False
    has_phases: bool = True  # The recordings of earlier releases don't.
    pid: int = 0
    ended: float = 0.0  # Or when it was last heard of. Seconds since 1970.
    # For a block alone:
    seconds: float = 0.0
    is_complete: bool = False
    warm_graphs: dict[Function, int] = field(default_factory=dict)  # Those from before it that it ran.

    def add(self, event: Event) -> None:
        match event:
            case Build():
                self.builds.append(event)
            case TraceBegun():
                self.begun[event.build] = event
            case Span():
                self.spans[event.number] = event
            case Thread():
                self.threads[event.number] = event
            case CopiedArray():
                self.copied_arrays.append(event)
            case RetracingWarning():
                self.warnings.append(event)
            case StaleCapture():
                self.stale_captures.append(event)
            case LateVariable():
                self.late_variables.append(event)
            case XlaTotal():
                self.counted_compiles = event.compiles
            case Unseen():
                self.unseen.add(event.reason)

    def amend(self, build: Build) -> None:
        """A recorded build has changed. This holds the build itself, so there is nothing to do."""

    @property
    def traces(self) -> int:
        """How many graphs were built."""
        return sum(not build.xla_compiles for build in self.builds)

    @property
    def xla_compiles(self) -> int:
        return max(self.counted_compiles, sum(build.xla_compiles for build in self.builds))


@dataclass
class Run:
    """One command, as `explain` saw it from outside."""

    program: str
    directory: str
    started: float
    ended: float  # Or when it was last heard of.
    status: int | None = None  # Negative for a signal, and None if no ending was recorded.
    memory: list[tuple[float, int]] = field(default_factory=list)  # Of all its processes, by time.
    left_running: int = 0  # Recorded processes that outlived it.
    exits: dict[int, float] = field(default_factory=dict)  # When each recorded process was seen to be gone.


@dataclass
class Saved:
    """The contents of a recording's folder."""

    runs: list[Run] = field(default_factory=list)
    processes: list[Recording] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)  # Why some process wasn't recorded.
    errors: list[str] = field(default_factory=list)  # Why TensorFlow couldn't be hooked.
    is_truncated: bool = False
