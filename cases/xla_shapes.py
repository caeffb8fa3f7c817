"""Under jit_compile, XLA compiles once for each sequence length, even with a single trace."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, RealWorkload
from tf_retracing.cases._models import encoder_block, normal, texts

WIDTH = 16
SHORTEST = 3


@dataclass(eq=False)
class Corpus:
    """An encoder, and the batches of sentences to encode."""

    encode: Callable[..., tf.Tensor]  # Takes words and, optionally, which of them may be attended to.
    batches: list[np.ndarray]  # Each is (sequences, length, width).

    def pool(self, words: tf.Tensor) -> tf.Tensor:
        """Return one vector for each sequence."""
        return tf.reduce_mean(self.encode(words), axis=1)

    def masked_pool(self, words: tf.Tensor, is_word: tf.Tensor) -> tf.Tensor:
        """Return one vector for each padded sequence. Both the attention and the mean need the mask."""
        weights = tf.cast(is_word, tf.float32)[:, None]
        return tf.reduce_sum(self.encode(words, is_word[None, None]) * weights, axis=1) / tf.reduce_sum(
            weights
        )

    def any_length(self) -> tf.TensorSpec:
        """Return the spec of a batch of any length."""
        sequences, _, width = self.batches[0].shape
        return tf.TensorSpec([sequences, None, width])


def self_attention(words: tf.Tensor, visible: tf.Tensor | None = None) -> tf.Tensor:
    """Mix each word with the words that it may attend to."""
    scores = tf.matmul(words, words, transpose_b=True) / WIDTH
    return tf.nn.softmax(scores if visible is None else tf.where(visible, scores, -1e9)) @ words


def make_corpus(lengths: int) -> Corpus:
    """Return the small workload, in which no two sentences have the same length."""
    order = np.random.default_rng(0).permutation(lengths)
    return Corpus(self_attention, [normal(1, SHORTEST + n, WIDTH, seed=n) for n in order])


def make_real_corpus(batches: int) -> Corpus:
    """Return the real workload: a transformer block, with long-tailed lengths."""
    keras.utils.set_random_seed(0)
    return Corpus(encoder_block(), texts(batches, sequences=8))


def expected_vectors(corpus: Corpus) -> list[np.ndarray]:
    """Compute the right vectors eagerly."""
    return [corpus.encode(tf.constant(words)).numpy().mean(axis=1) for words in corpus.batches]


case = Case(
    unit="distinct lengths",
    sizes=(2, 4, 16, 40),
    default_size=4,
    demo_size=6,
    max_size=500,
    inputs=make_corpus,
    reference=expected_vectors,
    real=RealWorkload(
        summary="a transformer encoder block, with 8 texts a batch and long-tailed lengths of up to 400",
        unit="batches",
        size=30,
        inputs=make_real_corpus,
    ),
)


@case.variant("bad", traces=lambda n: n, xla_compiles=lambda n: n)
def jit_each_length(corpus: Corpus) -> Pass:
    """jit_compile=True on sentences as they come: a trace and a compile for each length."""
    pool = tf.function(corpus.pool, jit_compile=True)
    return lambda: [pool(words).numpy() for words in corpus.batches]


@case.variant("fix", traces=1, best=True)
def without_xla(corpus: Corpus) -> Pass:
    """Drop jit_compile and declare a signature. An ordinary graph runs on any length."""
    pool = tf.function(corpus.pool, input_signature=[corpus.any_length()])
    return lambda: [pool(words).numpy() for words in corpus.batches]


def pad(words: np.ndarray, length: int) -> np.ndarray:
    """Pad the sentences with zeros to this length."""
    return np.pad(words, [(0, 0), (0, length - words.shape[1]), (0, 0)])


def bucket(length: int) -> int:
    """Return the next power of two, from 16 up."""
    return max(16, 1 << (length - 1).bit_length())


def bucket_count(n: int) -> int:
    """Return how many buckets the small workload's `n` lengths fall into."""
    return len({bucket(SHORTEST + i) for i in range(n)})


def padded_with_mask(words: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the padded sentences, and a mask of their real words."""
    return pad(words, length), np.arange(length) < words.shape[1]


@case.variant("fix", traces=1, xla_compiles=bucket_count)
def masked_buckets(corpus: Corpus) -> Pass:
    """Pad to the next power of two, and mask the padding."""
    signature = [corpus.any_length(), tf.TensorSpec([None], tf.bool)]
    pool = tf.function(corpus.masked_pool, input_signature=signature, jit_compile=True)
    return lambda: [
        pool(*padded_with_mask(words, bucket(words.shape[1]))).numpy() for words in corpus.batches
    ]


@case.variant("fix", traces=1, xla_compiles=1)
def masked_to_longest(corpus: Corpus) -> Pass:
    """Pad everything to the longest sentence, and mask the padding."""
    longest = max(words.shape[1] for words in corpus.batches)
    pool = tf.function(corpus.masked_pool, jit_compile=True)
    return lambda: [pool(*padded_with_mask(words, longest)).numpy() for words in corpus.batches]


@case.variant("myth", traces=1, xla_compiles=lambda n: n)
def input_signature(corpus: Corpus) -> Pass:
    """Add a signature. That gives one trace and no warning, and still one compile for each length."""
    pool = tf.function(corpus.pool, input_signature=[corpus.any_length()], jit_compile=True)
    return lambda: [pool(words).numpy() for words in corpus.batches]


@case.variant("trap", traces=bucket_count, xla_compiles=bucket_count)
def unmasked_buckets(corpus: Corpus) -> Pass:
    """Pad with zeros and no mask. The padding takes a share of the attention and of the mean."""
    pool = tf.function(corpus.pool, jit_compile=True)
    return lambda: [pool(pad(words, bucket(words.shape[1]))).numpy() for words in corpus.batches]


@case.variant("baseline", traces=0)
def eager(corpus: Corpus) -> Pass:
    """No tf.function."""
    return lambda: [corpus.pool(tf.constant(words)).numpy() for words in corpus.batches]
