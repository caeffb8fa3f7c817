"""Under jit_compile, XLA compiles once for each sequence length, even with a single trace."""

import numpy as np
import tensorflow as tf

from tf_retracing.case import Case, Pass

WIDTH = 16
SHORTEST = 3
Sentences = list[np.ndarray]


def make_sentences(lengths: int) -> Sentences:
    rng = np.random.default_rng(0)
    return [rng.normal(size=(SHORTEST + n, WIDTH)).astype("float32") for n in rng.permutation(lengths)]


def expected_vectors(sentences: Sentences) -> list[np.ndarray]:
    vectors = []
    for words in sentences:
        weights = np.exp(words @ words.T / WIDTH)
        vectors.append((weights / weights.sum(axis=1, keepdims=True) @ words).mean(axis=0))
    return vectors


case = Case(
    unit="distinct lengths",
    sizes=(2, 4, 16, 40),
    default_size=4,
    demo_size=6,
    max_size=500,
    inputs=make_sentences,
    reference=expected_vectors,
)


def attention_pool(words: tf.Tensor) -> tf.Tensor:
    weights = tf.nn.softmax(tf.matmul(words, words, transpose_b=True) / WIDTH)
    return tf.reduce_mean(weights @ words, axis=0)


@case.variant("bad", traces=lambda n: n, xla_compiles=lambda n: n)
def jit_each_length(sentences: Sentences) -> Pass:
    """jit_compile=True on sentences as they come: a trace and a compile for each length."""
    pool = tf.function(attention_pool, jit_compile=True)
    return lambda: [pool(words).numpy() for words in sentences]


@case.variant("fix", traces=1)
def without_xla(sentences: Sentences) -> Pass:
    """Drop jit_compile and declare a signature. An ordinary graph runs on any length."""
    pool = tf.function(attention_pool, input_signature=[tf.TensorSpec([None, WIDTH])])
    return lambda: [pool(words).numpy() for words in sentences]


def pad(words: np.ndarray, length: int) -> np.ndarray:
    padded = np.zeros((length, WIDTH), words.dtype)
    padded[: len(words)] = words
    return padded


def bucket(length: int) -> int:
    """The next power of two, from 16 up."""
    return max(16, 1 << (length - 1).bit_length())


def bucket_count(n: int) -> int:
    return len({bucket(SHORTEST + i) for i in range(n)})


def masked_attention_pool(words: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """`mask` is 1 for a word and 0 for padding. It has to reach both the softmax and the mean."""
    weights = tf.nn.softmax(tf.matmul(words, words, transpose_b=True) / WIDTH + (mask - 1) * 1e9)
    return tf.linalg.matvec(weights @ words, mask, transpose_a=True) / tf.reduce_sum(mask)


def padded_with_mask(words: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    return pad(words, length), (np.arange(length) < len(words)).astype("float32")


@case.variant("fix", traces=1, xla_compiles=bucket_count, best=True)
def masked_buckets(sentences: Sentences) -> Pass:
    """Pad to the next power of two, and mask the padding."""
    signature = [tf.TensorSpec([None, WIDTH]), tf.TensorSpec([None])]
    pool = tf.function(masked_attention_pool, input_signature=signature, jit_compile=True)
    return lambda: [pool(*padded_with_mask(words, bucket(len(words)))).numpy() for words in sentences]


@case.variant("fix", traces=1, xla_compiles=1)
def masked_to_longest(sentences: Sentences) -> Pass:
    """Pad everything to the longest sentence, and mask the padding."""
    longest = max(map(len, sentences))
    pool = tf.function(masked_attention_pool, jit_compile=True)
    return lambda: [pool(*padded_with_mask(words, longest)).numpy() for words in sentences]


@case.variant("myth", traces=1, xla_compiles=lambda n: n)
def input_signature(sentences: Sentences) -> Pass:
    """Add a signature. That gives one trace and no warning, and still one compile for each length."""
    pool = tf.function(attention_pool, input_signature=[tf.TensorSpec([None, WIDTH])], jit_compile=True)
    return lambda: [pool(words).numpy() for words in sentences]


@case.variant("trap", traces=bucket_count, xla_compiles=bucket_count)
def unmasked_buckets(sentences: Sentences) -> Pass:
    """Pad with zeros and no mask. The padding takes a share of the attention and of the mean."""
    pool = tf.function(attention_pool, jit_compile=True)
    return lambda: [pool(pad(words, bucket(len(words)))).numpy() for words in sentences]


@case.variant("baseline", traces=0)
def eager(sentences: Sentences) -> Pass:
    """No tf.function."""
    return lambda: [attention_pool(tf.constant(words)).numpy() for words in sentences]
