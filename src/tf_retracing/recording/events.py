"""The events that the recorder produces, and the recordings that collect them.

All are plain data: nothing here refers to a user's object, a tensor or a graph. The names of classes, fields
and enum members appear in saved recordings, so renaming one changes the format.
"""

import enum
from collections.abc import MutableSequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tf_retracing.recording.phases import Span, Thread

Shape = tuple[int | None, ...] | None
PER_REPLICA = "PerReplica"  # The type name of a value that tf.distribute has split among replicas.
VARARGS = "*args"  # The type name of the tuple in which a function collects its further arguments.
GRADIENTS = "gradients"  # The role of the Author that made the operations of a gradient.
# The indices into Build.counters. START_* measure the graph's first run, and RUN_NANOSECONDS its later runs.
RUNS, LAST_RUN, START_NANOSECONDS, START_BYTES, RUN_NANOSECONDS = range(5)


class Kind(enum.IntEnum):  # An int hashes quickly, and every Argument is hashed.
    """The kind of an argument, which decides how TensorFlow compares its values."""

    TENSOR = enum.auto()
    VARIABLE = enum.auto()
    VALUE = enum.auto()
    OBJECT = enum.auto()
    CONTAINER = enum.auto()
    OPAQUE = enum.auto()


class RaggedLayout(NamedTuple):
    """The parts of a ragged tensor's type other than its shape and dtype."""

    ragged_rank: int
    row_splits_dtype: str


class Argument(NamedTuple):
    """One node of a cache key. The root is a container whose children are the parameters."""

    kind: Kind
    type_name: str
    text: str = ""
    digest: int | None = None  # Distinguishes values with the same text. Compare it only for equality.
    shape: Shape = None
    dtype: str = ""
    children: tuple[tuple[str, "Argument"], ...] = ()  # Each child, with its accessor, such as "['ids']".
    ragged: RaggedLayout | None = None
    is_named_tuple: bool = False
    is_model: bool = False  # True for a Keras model, a layer or any other tf.Module.


class Origin(enum.Enum):
    """The kind of code that made a traced function."""

    USER = enum.auto()
    LIBRARY = enum.auto()
    KERAS = enum.auto()
    OPTIMIZER = enum.auto()
    DATASET = enum.auto()
    PFOR = enum.auto()
    SAVED_MODEL = enum.auto()


class Site(NamedTuple):
    """A line of source code."""

    file: str
    line: int
    text: str = ""


class ModelCall(NamedTuple):
    """A call to a Keras model's fit, evaluate, predict or the like."""

    model: int  # The model's serial number.
    name: str
    stage: int  # The method's current line, since fit prepares its two datasets on different lines.
    keras: tuple[int, ...] = ()  # Keras's major and minor version.

    @property
    def method(self) -> str:
        """The method's name without the model's class, such as "fit"."""
        return self.name.rpartition(".")[2]


class Maker(NamedTuple):
    """The user's line that made a `tf.function`, and the library's function that did it for them, if any."""

    site: Site
    call: str | None = None


class ModelSettings(NamedTuple):
    """The settings of the Keras model whose method caused a build."""

    is_distributed: bool = False
    uses_ema: bool = False
    # The next two are set only for XLA compilations.
    jit_compile: bool = False
    defaults_to_xla: bool = False
    trainable: int | None = None  # For a trace of training, a digest of which layers are frozen.


class Addition(NamedTuple):
    """A call in the user's code that gave a library's object new variables, such as a policy or a task."""

    site: Site
    call: str | None  # The name of the library's function.
    owner: int  # The object's serial number.
    after: int  # The index of the newest build at the time. Calls with no trace between them share it.


class Held(NamedTuple):
    """A value that a wrapped function closes over, or the object that the function is bound to."""

    name: str
    kind: Kind
    label: str  # A short description, such as the value's class.
    identity: int  # Equal for values that could share a graph. Compare it only for equality.
    handed_to: str | None = None  # The function that did the wrapping, if the value was its argument.


class Syntax(enum.Enum):
    """A way in which a function's source code uses a parameter."""

    PYTHON_ONLY = enum.auto()  # A use that a tensor wouldn't survive, such as formatting or a NumPy call.
    INDEX = enum.auto()
    FRACTIONAL = enum.auto()  # Division, or arithmetic with a float.


class NumberUse(NamedTuple):
    """How one trace used a Python number or string among its arguments."""

    path: str
    dtypes: tuple[str, ...]  # The dtypes of the graph's constants that equal the number.
    float_dtypes: tuple[str, ...]  # The floating-point dtypes among all the graph's small constants.
    syntax: tuple[Syntax, ...]


class Author(NamedTuple):
    """The code that made some of a graph's operations."""

    role: str  # Such as "Dense layers" or "Adam optimizer". Empty if the line made them itself.
    site: Site | None  # The innermost line of the user's code within the trace.


class Loop(NamedTuple):
    """A Python loop that ran while tracing, and made the same operations again and again."""

    site: Site | None  # The loop's own line, or else the user's line that led to it.
    library: str | None  # The package that has the loop, unless the user wrote it.
    layer: str  # The class of the Keras layer that was being called, if the loop is that layer's.
    is_recurrent_layer: bool  # Whether it is the loop that Keras's unroll=True asks for.
    is_in_graph_loop: bool  # If true, one call of the graph may run the copies any number of times.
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
    asked_at: Site | None = None  # The line that called the maker, if that is a generic wrapping helper.
    held: tuple[Held, ...] = ()


@dataclass(eq=False, slots=True)
class Build:
    """One trace, or the XLA compilations that one call set off."""

    function: Function
    index: int  # Builds are numbered in the order in which they start.
    site: Site | None
    model_call: ModelCall | None
    arguments: Argument | None
    is_first: bool  # Whether this is the function's first trace, or the graph's first compilation.
    previous: Argument | None = None  # The previous build's arguments, even if that build wasn't recorded.
    parent: "Build | None" = None  # The trace that this one ran inside, completes or compiles.
    # A routine build is part of creating variables, a gradient, saving or loading. It is never a retrace.
    is_routine: bool = False
    xla_compiles: int = 0  # Zero for a trace.
    seconds: float = 0.0  # The build's own time, excluding nested traces.
    variables: frozenset[int] = frozenset()  # The identifiers of the variables that the graph captures.
    library: str | None = None  # The package, other than TensorFlow and Keras, that the site called into.
    replica: int = 0  # The number of the tf.distribute replica that ran the trace.
    is_auto_clustered: bool = False
    architecture: int = 0  # A digest of the operations and the variables' shapes. Zero without variables.
    number_uses: tuple[NumberUse, ...] = ()
    large_array: str | None = None  # The name and size of a large array that was copied into the graph.
    fed_by: tuple[int, ...] = ()  # For a tf.data stage, the indices of the traces of its input stages.
    addition: Addition | None = None  # The latest call, on another line, that made captured variables.
    sized_by: tuple[str, ...] = ()  # For XLA compilations, the parameters whose values set a size.
    random_streams: frozenset[int] = frozenset()  # A digest of each seeded random operation's seeds.
    settings: ModelSettings = field(default_factory=ModelSettings)
    started: float = 0.0  # When the build started, in seconds since 1970.
    resident_bytes: int = 0  # The process's memory when the build started.
    grown_bytes: int = 0  # The growth of that memory during the build, excluding nested traces.
    operations: int = 0  # The number of operations in the graph and in the functions that it calls.
    runs_a_loop: bool = False  # Whether the graph has a loop of its own, such as over tf.range.
    constant_bytes: int = 0  # The size of the graph's constants, excluding those of nested traces.
    authors: tuple[tuple[Author, int], ...] = ()  # Each author, with its number of operations in this trace.
    loops: tuple[Loop, ...] = ()
    # The counters change after the build is recorded. A saved recording keeps them in a mapped file.
    counters: MutableSequence[int] = field(default_factory=lambda: [0, -1, 0, 0, 0])

    @property
    def runs(self) -> int:
        """How many times the graph, or the compiled program, has run."""
        return self.counters[RUNS]

    @property
    def last_run(self) -> int:
        """The index of the newest build when this one last ran."""
        return self.counters[LAST_RUN]

    @property
    def total_seconds(self) -> float:
        """The build's time, plus that of optimising the graph or starting Keras's pipeline."""
        return self.seconds + self.counters[START_NANOSECONDS] / 1e9

    @property
    def total_bytes(self) -> int:
        """The growth of memory during the build and the graph's first run."""
        return self.grown_bytes + self.counters[START_BYTES]


class RetracingWarning(NamedTuple):
    """A retracing warning that TensorFlow logged."""

    message: str
    build: Build | None  # The trace that caused the warning.


class StaleCapture(NamedTuple):
    """A run of a graph after a change to a Python value that its trace had read."""

    build: Build
    name: str
    traced: str
    current: str
    read_at: Site | None
    run_at: Site | None
    is_setting: bool = False  # True for a Keras object's setting. Then `read_at` is the line that changed it.


class LateVariable(NamedTuple):
    """A variable whose creation made a trace raise an error."""

    function: Function
    call_at: Site | None
    created_at: Site | None
    owner: str | None  # The class of the layer, metric, module or optimizer that created the variable.
    is_optimizer: bool
    has_build: bool = True  # Whether the owner has a build() method. Keras 2's legacy optimizers don't.


class TraceBegun(NamedTuple):
    """The start of a trace. The trace's Build is recorded only if the trace succeeds."""

    build: int  # The index of the build.
    outermost: int  # The index of the outermost trace in progress, which may be this one.
    function: Function
    site: Site | None


class CopiedArray(NamedTuple):
    """An array that became a graph's constant. It is recorded at once, since copying may kill the process."""

    build: int
    site: Site | None
    library: str | None  # The package, other than TensorFlow and Keras, that the site called into.
    description: str
    size_bytes: int
    was_refused: bool  # Whether TensorFlow refused the array for exceeding its limit of 2 GB.


class XlaTotal(NamedTuple):
    """The runtime's own count of XLA compilations, including those that match no call."""

    compiles: int


class Unseen(NamedTuple):
    """A note that the recorder couldn't observe something."""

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
    """The events of one process, or of one `with` block."""

    builds: list[Build] = field(default_factory=list)
    warnings: list[RetracingWarning] = field(default_factory=list)
    stale_captures: list[StaleCapture] = field(default_factory=list)
    late_variables: list[LateVariable] = field(default_factory=list)
    begun: dict[int, TraceBegun] = field(default_factory=dict)  # Keyed by the index of the build.
    spans: dict[int, Span] = field(default_factory=dict)  # Keyed by number, as `threads` is.
    threads: dict[int, Thread] = field(default_factory=dict)
    copied_arrays: list[CopiedArray] = field(default_factory=list)
    unseen: set[str] = field(default_factory=set)
    counted_compiles: int = 0
    saw_tensorflow: bool = False
    has_phases: bool = True  # False for a recording in format 1.
    pid: int = 0
    ended: float = 0.0  # The end, or else the last sign of life, in seconds since 1970.
    # The remaining fields are set only for a `with` block.
    seconds: float = 0.0
    is_complete: bool = False
    # For each function, how many graphs that were traced before the block ran inside it.
    warm_graphs: dict[Function, int] = field(default_factory=dict)

    def add(self, event: Event) -> None:
        """Store an event."""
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
        """Do nothing about a changed build, since `builds` holds that same object."""

    @property
    def traces(self) -> int:
        """How many graphs were built."""
        return sum(not build.xla_compiles for build in self.builds)

    @property
    def xla_compiles(self) -> int:
        """How many times XLA compiled."""
        return max(self.counted_compiles, sum(build.xla_compiles for build in self.builds))


@dataclass
class Run:
    """One run of a program, as `explain` saw it from outside."""

    program: str
    directory: str
    started: float
    ended: float  # The end, or else the last sign of life.
    status: int | None = None  # Negative for a signal, and None if no ending was recorded.
    # Samples of the time and the memory of all the program's processes.
    memory: list[tuple[float, int]] = field(default_factory=list)
    left_running: int = 0  # How many recorded processes outlived the program.
    exits: dict[int, float] = field(default_factory=dict)  # When each recorded process was seen to be gone.


@dataclass
class Saved:
    """The contents of a recording's folder."""

    runs: list[Run] = field(default_factory=list)
    processes: list[Recording] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)  # Why some process wasn't recorded.
    errors: list[str] = field(default_factory=list)  # Why TensorFlow couldn't be hooked.
    is_truncated: bool = False
