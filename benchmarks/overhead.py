"""Benchmarks what recording costs: the time with the recorder on, divided by the time with it off."""

import contextlib
import statistics
import time
from collections.abc import Callable

import tf_retracing

# A block runs some work inside the given context manager, and returns the seconds that it took.
Block = Callable[[contextlib.AbstractContextManager[object]], float]


def median_ratio(block: Block, pairs: int) -> float:
    """Return the median ratio of a block's time with the recorder to its time without.

    The two alternate, and take turns to go first, so that drift and noise cancel.
    """
    block(tf_retracing.record())  # This first run absorbs TensorFlow's and the recorder's start-up.
    ratios = []
    for pair in range(pairs):
        if pair % 2:
            on, off = block(tf_retracing.record()), block(contextlib.nullcontext())
        else:
            off, on = block(contextlib.nullcontext()), block(tf_retracing.record())
        ratios.append(on / off)
    return statistics.median(ratios)


def cache_hits(jit_compile: bool) -> Block:
    """Return a block that calls a function of one operation, where the recorder's share is largest."""
    import tensorflow as tf

    x = tf.ones([4])

    def block(context: contextlib.AbstractContextManager[object]) -> float:
        seconds = []
        with context:
            # The recorder counts a function's runs only if it saw the trace, as it does in a recorded
            # program.
            function = tf.function(lambda x: x + 1, jit_compile=jit_compile, autograph=False)
            for _ in range(100):
                start = time.perf_counter()
                function(x)
                seconds.append(time.perf_counter() - start)
        return statistics.median(seconds)

    return block


def traces() -> Block:
    """Return a block that does nothing but trace a tiny function. Its time includes the diagnosis."""
    import tensorflow as tf

    specs = [tf.TensorSpec([length]) for length in range(30)]

    def block(context: contextlib.AbstractContextManager[object]) -> float:
        function = tf.function(lambda x: x + 1, autograph=False)
        start = time.perf_counter()
        with context:
            for spec in specs:
                function.get_concrete_function(spec)
        return time.perf_counter() - start

    return block


class RecorderOverhead:
    """The recorder's overhead in three situations.

    asv hashes each method's source, docstring included, so editing a method outdates its stored results.
    """

    unit = "ratio"

    def track_cache_hit(self) -> float:
        """A cache hit."""
        return median_ratio(cache_hits(jit_compile=False), pairs=64)

    def track_xla_cache_hit(self) -> float:
        """A cache hit under jit_compile."""
        return median_ratio(cache_hits(jit_compile=True), pairs=40)

    def track_tracing(self) -> float:
        """A run that does nothing but trace."""
        return median_ratio(traces(), pairs=28)
