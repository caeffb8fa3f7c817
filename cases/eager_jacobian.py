"""tape.jacobian and tf.vectorized_map trace a function of their own on every eager call."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, RealWorkload
from tf_retracing.cases._models import dense_net, normal

JOINTS = 4
Dynamics = Callable[[tf.Tensor], tf.Tensor]


class Job(NamedTuple):
    """A function, and the states at which its Jacobian is wanted."""

    dynamics: Dynamics
    outputs: int
    states: list[tf.Tensor]


def fingertip(angles: tf.Tensor) -> tf.Tensor:
    """Return the position of the tip of a jointed arm."""
    headings = tf.cumsum(angles)
    return tf.reduce_sum(tf.stack([tf.cos(headings), tf.sin(headings)]), axis=1)


def make_job(calls: int) -> Job:
    """Return the small workload: poses of the arm."""
    return Job(fingertip, 2, [tf.constant(pose) for pose in normal(calls, JOINTS)])


def make_real_job(calls: int) -> Job:
    """Return the real workload: states of a learnt dynamics model."""
    keras.utils.set_random_seed(0)
    model = dense_net(16, (256, 256), 12, "tanh")
    return Job(lambda state: model(state[None])[0], 12, [tf.constant(state) for state in normal(calls, 16)])


def jacobian_row(dynamics: Dynamics, state: tf.Tensor, direction: tf.Tensor) -> tf.Tensor:
    """Return one row of the Jacobian, from one backward pass."""
    with tf.GradientTape() as tape:
        tape.watch(state)
        output = dynamics(state)
    return tape.gradient(output, state, output_gradients=direction)


def expected_jacobians(job: Job) -> list[list[tf.Tensor]]:
    """Compute the right Jacobians eagerly, row by row."""
    return [[jacobian_row(job.dynamics, state, row) for row in tf.eye(job.outputs)] for state in job.states]


case = Case(
    unit="calls",
    sizes=(2, 4, 20, 60),
    default_size=4,
    demo_size=6,
    max_size=1000,
    inputs=make_job,
    reference=expected_jacobians,
    real=RealWorkload(
        summary="a learnt dynamics model of 256×256, linearised at each step of a controller",
        unit="calls",
        size=80,
        inputs=make_real_job,
    ),
)


def jacobian(dynamics: Dynamics, state: tf.Tensor, use_pfor: bool = True) -> tf.Tensor:
    """Return the Jacobian from tape.jacobian."""
    with tf.GradientTape(persistent=not use_pfor) as tape:
        tape.watch(state)
        output = dynamics(state)
    return tape.jacobian(output, state, experimental_use_pfor=use_pfor)


@case.variant("bad", traces=lambda n: n)
def tape_jacobian(job: Job) -> Pass:
    """Call tape.jacobian eagerly."""
    return lambda: [jacobian(job.dynamics, state).numpy() for state in job.states]


def jacobian_by_rows(job: Job, state: tf.Tensor) -> tf.Tensor:
    """Return the Jacobian from tf.vectorized_map over its rows."""
    return tf.vectorized_map(lambda row: jacobian_row(job.dynamics, state, row), tf.eye(job.outputs))


@case.variant("bad", traces=lambda n: n)
def vectorized_map(job: Job) -> Pass:
    """Call tf.vectorized_map eagerly."""
    return lambda: [jacobian_by_rows(job, state).numpy() for state in job.states]


@case.variant("fix", traces=1, best=True)
def traced_jacobian(job: Job) -> Pass:
    """Put the tape and the jacobian call inside one tf.function."""
    traced = tf.function(lambda state: jacobian(job.dynamics, state))
    return lambda: [traced(state).numpy() for state in job.states]


@case.variant("fix", traces=1)
def traced_vectorized_map(job: Job) -> Pass:
    """Put tf.vectorized_map inside a tf.function."""
    traced = tf.function(lambda state: jacobian_by_rows(job, state))
    return lambda: [traced(state).numpy() for state in job.states]


@case.variant("myth", traces=lambda n: 2 * n + 1)
def trace_only_the_model(job: Job) -> Pass:
    """Decorate the function being differentiated, and leave the jacobian call eager."""
    traced = tf.function(job.dynamics)
    return lambda: [jacobian(traced, state).numpy() for state in job.states]


@case.variant("baseline", traces=0)
def eager_without_pfor(job: Job) -> Pass:
    """experimental_use_pfor=False: one eager backward pass for each output."""
    return lambda: [jacobian(job.dynamics, state, use_pfor=False).numpy() for state in job.states]
