"""A sampling temperature is passed as a Python float, and every new value traces."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_retracing.case import Case, Pass

TOP_K = 20


class Job(NamedTuple):
    logits: tf.Tensor
    temperatures: list[float]


def make_job(values: int) -> Job:
    logits = np.random.default_rng(0).normal(size=(4, 256))
    return Job(tf.constant(logits, tf.float32), np.linspace(1.0, 0.2, values).tolist())


def expected_probabilities(job: Job) -> list[np.ndarray]:
    logits = job.logits.numpy()
    kept = logits >= np.sort(logits)[:, [-TOP_K]]
    weights = [np.exp(logits / temperature) * kept for temperature in job.temperatures]
    return [weight / weight.sum(axis=1, keepdims=True) for weight in weights]


case = Case(
    unit="distinct values",
    sizes=(4, 16, 50, 200),
    default_size=16,
    demo_size=8,
    max_size=5000,
    inputs=make_job,
    reference=expected_probabilities,
)


def top_k_softmax(logits: tf.Tensor, temperature: tf.Tensor | float) -> tf.Tensor:
    cutoff = tf.math.top_k(logits, TOP_K).values[:, -1:]
    return tf.nn.softmax(tf.where(logits < cutoff, -np.inf, logits / temperature))


@case.variant("bad", traces=lambda n: n)
def python_float(job: Job) -> Pass:
    """Pass the temperature as a Python float."""
    sample = tf.function(top_k_softmax)
    return lambda: [sample(job.logits, t).numpy() for t in job.temperatures]


@case.variant("fix", traces=1)
def tensor(job: Job) -> Pass:
    """Wrap the value in tf.constant at the call."""
    sample = tf.function(top_k_softmax)
    return lambda: [sample(job.logits, tf.constant(t)).numpy() for t in job.temperatures]


@case.variant("fix", traces=1)
def numpy_scalar(job: Job) -> Pass:
    """Pass np.float32, which tf.function takes for a tensor."""
    sample = tf.function(top_k_softmax)
    return lambda: [sample(job.logits, np.float32(t)).numpy() for t in job.temperatures]


@case.variant("fix", traces=1)
def input_signature(job: Job) -> Pass:
    """Declare a signature, and callers can keep passing floats."""
    sample = tf.function(top_k_softmax, input_signature=[tf.TensorSpec([None, None]), tf.TensorSpec([])])
    return lambda: [sample(job.logits, t).numpy() for t in job.temperatures]


@case.variant("fix", traces=1)
def variable(job: Job) -> Pass:
    """Keep the temperature in a tf.Variable and assign to it."""
    temperature = tf.Variable(1.0)

    @tf.function
    def sample(logits: tf.Tensor) -> tf.Tensor:
        return top_k_softmax(logits, temperature)

    def sample_at(t: float) -> np.ndarray:
        temperature.assign(t)
        return sample(job.logits).numpy()

    return lambda: [sample_at(t) for t in job.temperatures]


@case.variant("fix", traces=lambda n: min(n, 2))
def python_flag(job: Job) -> Pass:
    """A tensor for the number, and a Python bool for the branch: one trace a branch."""

    @tf.function
    def sample(logits: tf.Tensor, temperature: tf.Tensor, rescale: bool) -> tf.Tensor:
        return top_k_softmax(logits, temperature if rescale else 1.0)

    return lambda: [sample(job.logits, tf.constant(t), rescale=t != 1).numpy() for t in job.temperatures]


@case.variant("fix", traces=1, best=True)
def concrete_function(job: Job) -> Pass:
    """Trace once for a scalar tensor and call that graph, which can't retrace."""
    sample = tf.function(top_k_softmax).get_concrete_function(job.logits, tf.TensorSpec([]))
    return lambda: [sample(job.logits, tf.constant(t)).numpy() for t in job.temperatures]


@case.variant("myth", traces=lambda n: n)
def reduce_retracing(job: Job) -> Pass:
    """Set reduce_retracing=True and keep passing floats."""
    sample = tf.function(top_k_softmax, reduce_retracing=True)
    return lambda: [sample(job.logits, t).numpy() for t in job.temperatures]


@case.variant("trap", traces=1)
def closure(job: Job) -> Pass:
    """Take the float out of the arguments and read it from outside."""
    settings: dict[str, float] = {}

    @tf.function
    def sample(logits: tf.Tensor) -> tf.Tensor:
        return top_k_softmax(logits, settings["temperature"])  # Read once, while tracing.

    def sample_at(t: float) -> np.ndarray:
        settings["temperature"] = t
        return sample(job.logits).numpy()

    return lambda: [sample_at(t) for t in job.temperatures]


@case.variant("baseline", traces=0)
def eager(job: Job) -> Pass:
    """No tf.function."""
    return lambda: [top_k_softmax(job.logits, t).numpy() for t in job.temperatures]
