"""The contract between a case module and everything that is derived from it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from tf_retracing.errors import minor_version

Role = Literal["bad", "fix", "baseline", "myth", "trap"]
Pass = Callable[[], Any]
Count = int | Callable[[int], int]
Prepare = TypeVar("Prepare", bound=Callable[[Any], Pass])


@dataclass(frozen=True)
class Variant:
    """One way to do a case's job. `prepare(inputs)` returns a function that does one pass of it."""

    role: Role
    prepare: Callable[[Any], Pass]
    traces: Count
    xla_compiles: Count
    correct: bool
    skip: str | None

    def expected_counts(self, size: int) -> tuple[int, int]:
        """The traces and XLA compiles that a cold pass of this size is declared to cost."""
        traces, compiles = (n(size) if callable(n) else n for n in (self.traces, self.xla_compiles))
        return traces, compiles


@dataclass(frozen=True, kw_only=True)
class Case:
    """A scenario. Write every argument but the two functions as a literal: they are read without importing.

    Args:
        unit: What the size counts, in the plural.
        sizes: The sizes of the scaling plots, ascending. Those above `default_size` are opt-in.
        default_size: The size of a plain run. One of `sizes`, and not the first.
        demo_size: The size that the notebook runs, large enough to show the symptom.
        max_size: The largest size accepted.
        inputs: Makes the seeded inputs for a size. Not timed.
        reference: Computes the right output of a first pass from fresh inputs, without tracing.
        headline: The time that matters in this scenario.
    """

    unit: str
    sizes: tuple[int, ...]
    default_size: int
    demo_size: int
    max_size: int
    inputs: Callable[[int], Any]
    reference: Callable[[Any], Any]
    headline: Literal["cold", "steady"] = "cold"
    variants: dict[str, Variant] = field(default_factory=dict, init=False)

    def variant(
        self,
        role: Role,
        *,
        traces: Count,
        xla_compiles: Count = 0,
        best: bool = False,
        correct: bool = True,
        skip: str | None = None,
    ) -> Callable[[Prepare], Prepare]:
        """Register the decorated function as a variant. Its docstring's first line describes it.

        Args:
            role: What the variant stands for. The first `bad` one is the reference for ratios.
            traces: Graphs built in a cold pass: a number, or a function of the size.
            xla_compiles: XLA compilations in that pass, likewise.
            best: Marks the one fix that the headline ratio uses. A literal.
            correct: False for a bad variant whose output is wrong. A trap's always is.
            skip: Why the variant can't exist on the running TensorFlow, or None if it can.
        """

        def register(prepare: Prepare) -> Prepare:
            is_correct = correct and role != "trap"
            self.variants[prepare.__name__] = Variant(role, prepare, traces, xla_compiles, is_correct, skip)
            return prepare

        return register

    def is_right(self, output: Any, size: int) -> bool:
        """Whether a first pass of this size gave the reference's output."""
        return bool(_outputs_match(output, self.reference(self.inputs(size))))


def _outputs_match(actual: Any, expected: Any) -> bool:
    """Compare nested lists of arrays, allowing for float32 sums taken in another order."""
    import numpy as np

    if isinstance(expected, list | tuple):
        return len(actual) == len(expected) and all(map(_outputs_match, actual, expected))
    return np.shape(actual) == np.shape(expected) and np.allclose(actual, expected, rtol=1e-3, atol=1e-4)


def tensorflow_at_least(version: str) -> bool:
    """Whether the running TensorFlow is this minor version or a later one."""
    import tensorflow as tf

    return minor_version(tf.__version__) >= minor_version(version)


def keras_at_least(version: str) -> bool:
    """Whether the running Keras is this version, such as "3" or "3.7", or a later one."""
    import keras

    return minor_version(keras.__version__) >= minor_version(version)
