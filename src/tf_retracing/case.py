"""Defines what a case module declares, from which the case's benchmarks, tests and notebook are derived.

A pass is one run of a variant over all of the case's inputs. The cold pass is the first one in a process.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from tf_retracing.versions import keras_version, minor_version

Role = Literal["bad", "fix", "baseline", "myth", "trap"]
Pass = Callable[[], Any]
Count = int | Callable[[int], int]
Prepare = TypeVar("Prepare", bound=Callable[[Any], Pass])
Workload = Literal["small", "real"]
_ABSOLUTE_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Variant:
    """One way to do a case's job. `prepare(inputs)` returns a function that does one pass of it."""

    role: Role
    prepare: Callable[[Any], Pass]
    traces: Count
    xla_compiles: Count
    correct: bool
    skip: str | None
    skip_real: str | None = None
    raises: str | None = None

    def expected_counts(self, size: int) -> tuple[int, int]:
        """Return the numbers of traces and XLA compiles that are declared for a cold pass of this size."""
        traces, compiles = (n(size) if callable(n) else n for n in (self.traces, self.xla_compiles))
        return traces, compiles


@dataclass(frozen=True, kw_only=True)
class RealWorkload:
    """The case's job with a model and data of the kind and size that people use.

    Args:
        summary: What runs, as a phrase that can follow "on".
        unit: What the size counts, in the plural.
        size: The size that is measured.
        inputs: Makes the seeded inputs for a size. The case's variants and reference take them as they are.
        tolerance: The absolute error allowed in outputs. Long training amplifies rounding.
        calls: As in `Case`. With it, this workload's steady time is measured too.
    """

    summary: str
    unit: str
    size: int
    inputs: Callable[[int], Any]
    tolerance: float = _ABSOLUTE_TOLERANCE
    calls: int = 0


@dataclass(frozen=True, kw_only=True)
class Case:
    """One job with seeded inputs, which several variants do in different ways.

    A case of your own needs only `default_size` and `inputs`. Write every argument except the functions as a
    literal, because tf-retracing reads the file without importing it.

    Args:
        unit: What the size counts, in the plural.
        sizes: The sizes of the scaling plots, ascending. Those above `default_size` are measured only in a
            full sweep.
        default_size: The size of a plain run. One of `sizes`, and not the first.
        demo_size: The size that the notebook runs, large enough to show the symptom.
        max_size: The largest size accepted.
        inputs: Makes the seeded inputs for a size. Not timed.
        reference: Computes the right output of a first pass from fresh inputs, without tracing.
            With none, outputs aren't checked.
        headline: The time, cold or steady, that speed-ups on the small workload are computed from.
        calls: The number of calls in a pass. Set it where a fix speeds up the first call but may slow the
            later ones. The case's page then says after how many calls the fix stops paying off.
        real: A second workload, for `run --workload real`.
    """

    unit: str = "steps"
    sizes: tuple[int, ...] = ()
    default_size: int
    demo_size: int = 0
    max_size: int = 1_000_000
    inputs: Callable[[int], Any]
    reference: Callable[[Any], Any] | None = None
    headline: Literal["cold", "steady"] = "cold"
    calls: int = 0
    real: RealWorkload | None = None
    variants: dict[str, Variant] = field(default_factory=dict, init=False)

    def variant(
        self,
        role: Role = "baseline",
        *,
        traces: Count = 0,
        xla_compiles: Count = 0,
        best: bool = False,
        correct: bool = True,
        skip: str | None = None,
        skip_real: str | None = None,
        raises: str | None = None,
    ) -> Callable[[Prepare], Prepare]:
        """Register the decorated function as a variant. Its docstring's first line describes it.

        Args:
            role: What the variant stands for. Speed-ups are measured against the first `bad` variant.
                `compare` doesn't judge the costs of a variant that is declared a `baseline`, unless all are.
                A variant that names no role is judged in full.
            traces: Graphs built in a cold pass of the small workload: a number, or a function of the size.
                The suite's tests check this for the suite's own cases.
            xla_compiles: XLA compilations in that pass: a number, or a function of the size.
            best: Marks the one recommended fix. Write it as a literal.
            correct: False for a bad variant whose output is wrong. A trap always counts as wrong.
            skip: Why the variant must be skipped on the running TensorFlow, or None if it can run.
            skip_real: Why the variant can't run the real workload. Write it as a literal.
            raises: For a bad variant that ends in an error, a part of the message. Write it as a literal.
        """

        def register(prepare: Prepare) -> Prepare:
            is_correct = correct and role != "trap" and not raises
            self.variants[prepare.__name__] = Variant(
                role, prepare, traces, xla_compiles, is_correct, skip, skip_real, raises
            )
            return prepare

        return register

    def inputs_for(self, size: int, workload: Workload = "small") -> Any:
        """Make fresh inputs for a workload at this size."""
        return (self.real.inputs if workload == "real" and self.real else self.inputs)(size)

    def is_right(self, output: Any, size: int) -> bool:
        """Return whether the output of a first pass of the small workload matches the reference's."""
        return self.reference is None or self.matches(output, self.reference(self.inputs(size)), "small")

    def matches(self, output: Any, expected: Any, workload: Workload) -> bool:
        """Return whether two outputs agree, within the workload's tolerance."""
        tolerance = self.real.tolerance if workload == "real" and self.real else _ABSOLUTE_TOLERANCE
        return bool(_outputs_match(output, expected, tolerance))


def _outputs_match(actual: Any, expected: Any, tolerance: float) -> bool:
    """Compare nested lists of arrays, allowing for float32 sums taken in another order."""
    import numpy as np

    if isinstance(expected, list | tuple):
        return len(actual) == len(expected) and all(
            _outputs_match(*pair, tolerance) for pair in zip(actual, expected, strict=True)
        )
    return np.shape(actual) == np.shape(expected) and np.allclose(actual, expected, rtol=1e-3, atol=tolerance)


def tensorflow_at_least(version: str) -> bool:
    """Return whether the running TensorFlow is this minor version or a later one."""
    import tensorflow as tf

    return minor_version(tf.__version__) >= minor_version(version)


def keras_at_least(version: str) -> bool:
    """Return whether `tf.keras` is this version of Keras, such as "3" or "3.7", or a later one."""
    return minor_version(keras_version()) >= minor_version(version)
