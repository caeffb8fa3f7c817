"""tape.jacobian and tf.vectorized_map trace a function of their own on every eager call."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tf_retracing.case import Case, Pass

JOINTS = 4
Poses = list[tf.Tensor]
Kinematics = Callable[[tf.Tensor], tf.Tensor]


def make_poses(calls: int) -> Poses:
    return [tf.constant(pose, tf.float32) for pose in np.random.default_rng(0).normal(size=(calls, JOINTS))]


def expected_jacobians(poses: Poses) -> list[np.ndarray]:
    """A joint moves every link from itself outwards."""
    headings = [np.cumsum(pose.numpy()) for pose in poses]
    return [np.stack([-np.sin(h), np.cos(h)]) @ np.tri(JOINTS) for h in headings]


case = Case(
    unit="calls",
    sizes=(2, 4, 20, 60),
    default_size=4,
    demo_size=6,
    max_size=1000,
    inputs=make_poses,
    reference=expected_jacobians,
)


def fingertip(angles: tf.Tensor) -> tf.Tensor:
    headings = tf.cumsum(angles)
    return tf.reduce_sum(tf.stack([tf.cos(headings), tf.sin(headings)]), axis=1)


def jacobian(angles: tf.Tensor, kinematics: Kinematics = fingertip) -> tf.Tensor:
    with tf.GradientTape() as tape:
        tape.watch(angles)
        position = kinematics(angles)
    return tape.jacobian(position, angles)


@case.variant("bad", traces=lambda n: n)
def tape_jacobian(poses: Poses) -> Pass:
    """Call tape.jacobian eagerly."""
    return lambda: [jacobian(pose).numpy() for pose in poses]


def jacobian_by_rows(angles: tf.Tensor) -> tf.Tensor:
    def row(direction: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            tape.watch(angles)
            position = fingertip(angles)
        return tape.gradient(position, angles, output_gradients=direction)

    return tf.vectorized_map(row, tf.eye(2))


@case.variant("bad", traces=lambda n: n)
def vectorized_map(poses: Poses) -> Pass:
    """Call tf.vectorized_map eagerly."""
    return lambda: [jacobian_by_rows(pose).numpy() for pose in poses]


@case.variant("fix", traces=1, best=True)
def traced_jacobian(poses: Poses) -> Pass:
    """Put the tape and the jacobian call inside one tf.function."""
    traced = tf.function(jacobian)
    return lambda: [traced(pose).numpy() for pose in poses]


@case.variant("fix", traces=1)
def traced_vectorized_map(poses: Poses) -> Pass:
    """Put tf.vectorized_map inside a tf.function."""
    traced = tf.function(jacobian_by_rows)
    return lambda: [traced(pose).numpy() for pose in poses]


@case.variant("myth", traces=lambda n: 2 * n + 1)
def trace_only_the_model(poses: Poses) -> Pass:
    """Decorate the function being differentiated, and leave the jacobian call eager."""
    traced = tf.function(fingertip)
    return lambda: [jacobian(pose, traced).numpy() for pose in poses]


@case.variant("baseline", traces=0)
def eager_without_pfor(poses: Poses) -> Pass:
    """experimental_use_pfor=False: one eager backward pass for each output."""

    def looped_jacobian(angles: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(angles)
            position = fingertip(angles)
        return tape.jacobian(position, angles, experimental_use_pfor=False)

    return lambda: [looped_jacobian(pose).numpy() for pose in poses]
