"""What the recorder writes down. Plain data: nothing here refers to a user's object, a tensor or a graph."""

import enum
from dataclasses import dataclass, field
from typing import NamedTuple

Shape = tuple[int | None, ...] | None
PER_REPLICA = "PerReplica"  # The type name of a value that tf.distribute has split among replicas.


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


class ModelCall(NamedTuple):
    """A call to a Keras model's fit, evaluate, predict or the like."""

    model: int  # A serial number.
    name: str
    stage: int  # The line that the method had reached: fit prepares its two datasets on different lines.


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
    runs: int = 0
    last_run: int = -1  # The index of the newest build when this one last ran.


@dataclass
class Recording:
    """Everything seen in one block."""

    builds: list[Build] = field(default_factory=list)
    xla_compiles: int = 0
    seconds: float = 0.0
    is_complete: bool = False

    @property
    def traces(self) -> int:
        """How many graphs were built."""
        return sum(not build.xla_compiles for build in self.builds)
