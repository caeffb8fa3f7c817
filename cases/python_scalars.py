"""A sampling temperature is passed as a Python float, and every new value traces."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, RealWorkload
from tf_retracing.cases._models import ENCODER_WIDTH, encoder_block, normal

TOP_K = 20
VOCABULARY = 8000
CONTEXT = 64


@dataclass(eq=False)
class Job:
    """A decoder, its context, and the temperatures to sample at."""

    decoder: Callable[[tf.Tensor], tf.Tensor]  # From a context to the next word's logits.
    context: tf.Tensor
    temperatures: list[float]

    def sample(self, context: tf.Tensor, temperature: tf.Tensor | float) -> tf.Tensor:
        """Return the next word's probabilities, among the likeliest few."""
        logits = self.decoder(context)
        cutoff = tf.math.top_k(logits, TOP_K).values[:, -1:]
        return tf.nn.softmax(tf.where(logits < cutoff, -np.inf, logits / temperature))


def cooling(values: int) -> list[float]:
    """Return a falling schedule of temperatures."""
    return np.linspace(1.0, 0.2, values).tolist()


def make_job(values: int) -> Job:
    """Return the small workload, which has no decoder: the context is the logits."""
    return Job(tf.identity, tf.constant(normal(4, 256)), cooling(values))


def make_real_job(values: int) -> Job:
    """Return the real workload: a transformer decoder."""
    keras.utils.set_random_seed(0)
    embedding, head = keras.layers.Embedding(VOCABULARY, ENCODER_WIDTH), keras.layers.Dense(VOCABULARY)
    blocks = [encoder_block(), encoder_block()]
    earlier_words = tf.constant(np.tri(CONTEXT, dtype=bool)[None])

    def decoder(tokens: tf.Tensor) -> tf.Tensor:
        words = embedding(tokens)
        for block in blocks:
            words = block(words, earlier_words)
        return head(words[:, -1])

    tokens = tf.constant(np.random.default_rng(0).integers(VOCABULARY, size=(4, CONTEXT)))
    decoder(tokens)  # Makes the weights.
    return Job(decoder, tokens, cooling(values))


def expected_probabilities(job: Job) -> list[np.ndarray]:
    """Compute the right probabilities in NumPy."""
    logits = job.decoder(job.context).numpy()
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
    real=RealWorkload(
        summary="the sampling step of a two-block transformer decoder with 8,000 words",
        unit="sampling steps",
        size=40,
        inputs=make_real_job,
    ),
)


@case.variant("bad", traces=lambda n: n)
def python_float(job: Job) -> Pass:
    """Pass the temperature as a Python float."""
    sample = tf.function(job.sample)
    return lambda: [sample(job.context, t).numpy() for t in job.temperatures]


@case.variant("fix", traces=1, best=True)
def tensor(job: Job) -> Pass:
    """Wrap the value in tf.constant at the call."""
    sample = tf.function(job.sample)
    return lambda: [sample(job.context, tf.constant(t)).numpy() for t in job.temperatures]


@case.variant("fix", traces=1)
def numpy_scalar(job: Job) -> Pass:
    """Pass np.float32, which tf.function takes for a tensor."""
    sample = tf.function(job.sample)
    return lambda: [sample(job.context, np.float32(t)).numpy() for t in job.temperatures]


@case.variant("fix", traces=1)
def input_signature(job: Job) -> Pass:
    """Declare a signature, and callers can keep passing floats."""
    signature = [tf.TensorSpec.from_tensor(job.context), tf.TensorSpec([])]
    sample = tf.function(job.sample, input_signature=signature)
    return lambda: [sample(job.context, t).numpy() for t in job.temperatures]


@case.variant("fix", traces=1)
def variable(job: Job) -> Pass:
    """Keep the temperature in a tf.Variable and assign to it."""
    temperature = tf.Variable(1.0)

    @tf.function
    def sample(context: tf.Tensor) -> tf.Tensor:
        return job.sample(context, temperature)

    def sample_at(t: float) -> np.ndarray:
        temperature.assign(t)
        return sample(job.context).numpy()

    return lambda: [sample_at(t) for t in job.temperatures]


@case.variant("fix", traces=lambda n: min(n, 2))
def python_flag(job: Job) -> Pass:
    """Pass a tensor for the number, and a Python bool for the branch. Each branch traces once."""

    @tf.function
    def sample(context: tf.Tensor, temperature: tf.Tensor, rescale: bool) -> tf.Tensor:
        return job.sample(context, temperature if rescale else 1.0)

    return lambda: [sample(job.context, tf.constant(t), rescale=t != 1).numpy() for t in job.temperatures]


@case.variant("fix", traces=1)
def concrete_function(job: Job) -> Pass:
    """Trace once for a scalar tensor and call that graph, which can't retrace."""
    sample = tf.function(job.sample).get_concrete_function(job.context, tf.TensorSpec([]))
    return lambda: [sample(job.context, tf.constant(t)).numpy() for t in job.temperatures]


@case.variant("myth", traces=lambda n: n)
def reduce_retracing(job: Job) -> Pass:
    """Set reduce_retracing=True and keep passing floats."""
    sample = tf.function(job.sample, reduce_retracing=True)
    return lambda: [sample(job.context, t).numpy() for t in job.temperatures]


@case.variant("trap", traces=1)
def closure(job: Job) -> Pass:
    """Take the float out of the arguments and read it from outside."""
    settings: dict[str, float] = {}

    @tf.function
    def sample(context: tf.Tensor) -> tf.Tensor:
        return job.sample(context, settings["temperature"])  # Read once, while tracing.

    def sample_at(t: float) -> np.ndarray:
        settings["temperature"] = t
        return sample(job.context).numpy()

    return lambda: [sample_at(t) for t in job.temperatures]


@case.variant("baseline", traces=0)
def eager(job: Job) -> Pass:
    """No tf.function."""
    return lambda: [job.sample(job.context, t).numpy() for t in job.temperatures]
