"""Why work was repeated, or a graph is large. docs/explain.md describes each cause."""

import enum

from tf_retracing.text_enum import TextEnum


class Cause(TextEnum):
    SHAPE = "shape"
    DTYPE = "dtype"
    PYTHON_VALUE = "python-value"
    OBJECT_IDENTITY = "object-identity"
    STRUCTURE = "structure"
    VARIABLE = "variable"
    NEW_FUNCTION = "new-function"
    NEW_MODEL = "new-model"
    NEW_DATASET = "new-dataset"
    XLA_SHAPE = "xla-shape"
    STALE_CAPTURE = "stale-capture"
    LATE_VARIABLE = "late-variable"
    UNROLLED_LOOP = "unrolled-loop"
    LARGE_CONSTANT = "large-constant"
    UNKNOWN = "unknown"


class Excuse(enum.Enum):
    """Why work that repeats like a fault is none."""

    ARCHITECTURES = enum.auto()
    FOLDS = enum.auto()
    NESTED_ONCE = enum.auto()
