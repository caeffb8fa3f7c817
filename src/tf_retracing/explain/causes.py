"""The causes of findings, and the reasons why repeated work may be no finding."""

import enum

from tf_retracing.text_enum import TextEnum


class Cause(TextEnum):
    """Why work was repeated, a graph is large or a result is wrong. docs/explain.md describes each."""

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
    """Why some repeated work can't be avoided, and so gets a note in place of a finding."""

    ARCHITECTURES = enum.auto()  # The models differ, so each needs its own graph.
    FOLDS = enum.auto()  # Keras builds a pipeline for each fold of a cross-validation.
    NESTED_ONCE = enum.auto()  # The traces all happened within one trace of their caller.
