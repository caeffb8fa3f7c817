"""Too few traces: a changed global or attribute is ignored, and the answers are wrong."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_retracing.case import Case, Pass


class Tuning(NamedTuple):
    """Scores, and the thresholds to try on them."""

    scores: tf.Tensor
    thresholds: list[float]


def make_tuning(updates: int) -> Tuning:
    """Return random scores and rising thresholds."""
    scores = tf.constant(np.random.default_rng(0).random(1000), tf.float32)
    return Tuning(scores, np.linspace(0.1, 0.9, updates).tolist())


def expected_shares(tuning: Tuning) -> list[np.ndarray]:
    """Compute the right shares in NumPy."""
    return [np.mean(tuning.scores.numpy() > np.float32(threshold)) for threshold in tuning.thresholds]


case = Case(
    unit="updates",
    sizes=(3, 10, 50, 200),
    default_size=10,
    demo_size=4,
    max_size=5000,
    inputs=make_tuning,
    reference=expected_shares,
)


def share_above(scores: tf.Tensor, threshold: tf.Tensor | float) -> tf.Tensor:
    """Return the share of the scores that exceed the threshold."""
    return tf.reduce_mean(tf.cast(scores > threshold, tf.float32))


THRESHOLD = 0.5


@case.variant("bad", traces=1, correct=False)
def changed_global(tuning: Tuning) -> Pass:
    """Read a global that changes between calls."""

    @tf.function
    def flagged(scores: tf.Tensor) -> tf.Tensor:
        return share_above(scores, THRESHOLD)

    def flagged_at(threshold: float) -> np.ndarray:
        global THRESHOLD
        THRESHOLD = threshold
        return flagged(tuning.scores).numpy()

    return lambda: [flagged_at(threshold) for threshold in tuning.thresholds]


class Detector:
    """An object whose decorated method reads one of its attributes."""

    def __init__(self, threshold: tf.Variable | float) -> None:
        self.threshold = threshold

    @tf.function
    def flagged(self, scores: tf.Tensor) -> tf.Tensor:
        """Return the share of the scores that exceed this detector's threshold."""
        return share_above(scores, self.threshold)


@case.variant("bad", traces=1, correct=False)
def changed_attribute(tuning: Tuning) -> Pass:
    """Read an attribute of self that changes between calls."""
    detector = Detector(0.5)

    def flagged_at(threshold: float) -> np.ndarray:
        detector.threshold = threshold
        return detector.flagged(tuning.scores).numpy()

    return lambda: [flagged_at(threshold) for threshold in tuning.thresholds]


@case.variant("fix", traces=1, best=True)
def tensor_argument(tuning: Tuning) -> Pass:
    """Pass the value in, as a tensor."""
    flagged = tf.function(share_above)
    return lambda: [flagged(tuning.scores, tf.constant(threshold)).numpy() for threshold in tuning.thresholds]


@case.variant("fix", traces=1)
def assign_variable(tuning: Tuning) -> Pass:
    """Hold the value in one tf.Variable, and assign to it."""
    variable = tf.Variable(0.5)
    detector = Detector(variable)

    def flagged_at(threshold: float) -> np.ndarray:
        variable.assign(threshold)
        return detector.flagged(tuning.scores).numpy()

    return lambda: [flagged_at(threshold) for threshold in tuning.thresholds]


@case.variant("fix", traces=lambda n: n)
def trace_again(tuning: Tuning) -> Pass:
    """Make a new object after each change. It is right, and costs a trace each time."""

    def flagged_at(threshold: float) -> np.ndarray:
        detector = Detector(threshold)
        return detector.flagged(tuning.scores).numpy()

    return lambda: [flagged_at(threshold) for threshold in tuning.thresholds]


@case.variant("trap", traces=1)
def new_variable(tuning: Tuning) -> Pass:
    """Use a tf.Variable, but replace it instead of assigning. The graph keeps the first one."""
    variables = [tf.Variable(threshold) for threshold in tuning.thresholds]
    detector = Detector(variables[0])

    def flagged_with(variable: tf.Variable) -> np.ndarray:
        detector.threshold = variable
        return detector.flagged(tuning.scores).numpy()

    return lambda: [flagged_with(variable) for variable in variables]


@case.variant("baseline", traces=0)
def eager(tuning: Tuning) -> Pass:
    """No tf.function, so nothing is captured."""
    return lambda: [share_above(tuning.scores, threshold).numpy() for threshold in tuning.thresholds]
