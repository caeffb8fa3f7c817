"""For each kind of argument and each change to it, find out whether a second call traces."""

import json
from collections import namedtuple
from dataclasses import make_dataclass

import numpy as np
import tensorflow as tf

Pair = namedtuple("Pair", "first second")
Frozen = make_dataclass("Frozen", ["value"], frozen=True)
Plain = type("Plain", (), {})
kept = Plain()


def array(value=1, shape=2, dtype="float32"):
    return np.full(shape, value, dtype)


def tensor(**changed):
    return tf.constant(array(**changed))


def mutated(value=1):
    kept.value = value
    return kept


CHANGES = {"value": 2, "shape": 3, "dtype": "int32", "length": 3, "identity": None}
ARRAY = "value shape dtype identity"
KINDS = {
    "Tensor": (tensor, ARRAY),
    "NumPy array": (array, ARRAY),
    "NumPy scalar": (lambda **k: array(**k)[0], "value dtype identity"),
    "Variable": (lambda **k: tf.Variable(array(**k)), ARRAY),
    "Ragged tensor": (lambda **k: tf.RaggedTensor.from_row_starts(x := tensor(**k), range(len(x))), ARRAY),
    "Sparse tensor": (lambda **k: tf.sparse.from_dense(tensor(**k)), ARRAY),
    "Dataset": (lambda **k: tf.data.Dataset.from_tensors(array(**k)), ARRAY),
    "Python number": (lambda value=1: float(value), "value identity"),
    "Python string": (lambda value=1: f"mode {value}", "value identity"),
    "List of tensors": (lambda length=2, **k: [tensor(**k) for _ in range(length)], f"{ARRAY} length"),
    "List of numbers": (lambda length=2, value=1: [value] * length, "value length identity"),
    "Dict of tensors": (lambda length=2, **k: {i: tensor(**k) for i in range(length)}, f"{ARRAY} length"),
    "Named tuple of tensors": (lambda **k: Pair(tensor(**k), tensor(**k)), ARRAY),
    "Frozen dataclass": (lambda value=1: Frozen(value), "value identity"),
    "New object": (Plain, "identity"),
    "One object, mutated": (mutated, "value"),
    "Lambda": (lambda: lambda x: x, "identity"),
    "zip": (lambda: zip([1], [2], strict=True), "identity"),
}


def retraces(make, change):
    function = tf.function(lambda argument: 0, autograph=False)
    function(make())
    function(make() if change == "identity" else make(**{change: CHANGES[change]}))
    return function.experimental_get_tracing_count() > 1


rows = {
    kind: {change: retraces(make, change) if change in possible else None for change in CHANGES}
    for kind, (make, possible) in KINDS.items()
}
print(json.dumps({"tensorflow": tf.__version__, "rows": rows}))
