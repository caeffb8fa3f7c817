"""What recording costs: the time with the recorder on, divided by the time with it off."""

import contextlib
import statistics
import time
from collections.abc import Callable

import tf_retracing

# Times a block under the given context manager.
Block = Callable[[contextlib.AbstractContextManager[object]], float]


def median_ratio(block: Block, pairs: int) -> float:
    """Alternate short blocks, and which of them goes first, so that drift and noise cancel."""
    block(tf_retracing.record())  # Pays for TensorFlow's start-up and the recorder's.
    ratios = []
    for pair in range(pairs):
        if pair % 2:
            on, off = block(tf_retracing.record()), block(contextlib.nullcontext())
        else:
            off, on = block(contextlib.nullcontext()), block(tf_retracing.record())
        ratios.append(on / off)
    return statistics.median(ratios)


def cache_hits(jit_compile: bool) -> Block:
    """Calls to a function of one operation, where the recorder's share is at its largest."""
    import tensorflow as tf

    x = tf.ones([4])

    def block(context: contextlib.AbstractContextManager[object]) -> float:
        seconds = []
        with context:
            # Traced under the recorder, as in a recorded program, so that its runs are counted.
            function = tf.function(lambda x: x + 1, jit_compile=jit_compile, autograph=False)
            for _ in range(100):
                start = time.perf_counter()
                function(x)
                seconds.append(time.perf_counter() - start)
        return statistics.median(seconds)

    return block


def traces() -> Block:
    """Nothing but traces of that function, with the diagnosis included in the time."""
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
