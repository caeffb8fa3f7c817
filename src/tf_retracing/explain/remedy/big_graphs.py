"""Remedies for a graph that is large because a loop was unrolled or an array was copied."""

from collections.abc import Sequence

from tf_retracing.explain.remedy.actions import Remedy, by_hand
from tf_retracing.recording import CopiedArray, Loop


def unrolled_loop(loop: Loop, copies: int, operations: int) -> Remedy:
    """Return the remedy for a loop that put `copies` copies of its body in a graph."""
    if loop.is_recurrent_layer:
        subject = f"The {loop.layer or 'recurrent'} layer has unroll=True, so its loop"
        words = "Take unroll=True out where the layer is made. Keras then puts one loop in the graph."
    elif loop.library:
        subject = f"A Python loop in {f'the {loop.layer} layer of ' if loop.layer else ''}{loop.library}"
        words = (
            f"See whether {loop.library} has an option that uses tf.while_loop, or ask it for fewer steps in "
            "a call and repeat the call."
        )
    else:
        subject = "This Python loop"
        words = (
            "Write it as a for statement over tf.range, which AutoGraph makes into one loop in the graph. "
            "Collect results in a tf.TensorArray, and keep each value's shape and dtype the same in every "
            "round. If the rounds are independent, one operation on a batch is better still."
        )
    reason = (
        f"{subject} ran while tracing, and put {copies:,} copies of its body in the graph: "
        f"{operations:,} operations."
    )
    words += " The first call gets quicker, and later calls may get slower."
    return by_hand(
        reason,
        "unrolled_loop",
        words,
        "Only you know whether the job makes enough calls to prefer it unrolled.",
    )


def large_constant(arrays: Sequence[CopiedArray]) -> Remedy:
    """Return the remedy for the arrays that one line copied in one trace, given the largest first."""
    size, library = f"{sum(array.size_bytes for array in arrays) / 1e6:,.0f} MB", arrays[0].library
    if any(array.was_refused for array in arrays):
        reason = f"This line tried to copy {size} into the graph, and a constant must be under 2 GB."
    else:
        reason = f"This line copied {size} into the graph as constants, which is slow and takes memory."
    words = (
        "Convert the array once, outside the traced function, with tf.constant(array) or "
        "tf.Variable(array, trainable=False), and use that in its place. The graph then only refers to it. "
        "Give it the dtype that the operation expects: TensorFlow casts an array, but not a tensor."
    )
    if library:
        reason += f" This happens inside {library}."
        words += f" If the array is {library}'s own, see whether {library} can be given a tensor for it."
    return by_hand(
        reason, "large_constant", words, "Only you know whether other code needs it to stay an array."
    )
