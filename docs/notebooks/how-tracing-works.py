# %% [markdown]
# # How tracing works
#
# A `tf.function` runs your Python once with symbolic tensors, records the operations as a graph, and keeps
# the graph in a cache. That run is a *trace*. The graph is stored under a *cache key*, which describes the
# call's arguments. A later call with the same key is a *cache hit*: it runs the graph and skips your Python.
# So a `print` in the body prints only during a trace.
#
# This notebook needs only TensorFlow. To diagnose your own code in it, install this package too:

# %% [markdown]
# ## The cache key

# %%
import logging

import tensorflow as tf


@tf.function
def scale(x, factor):
    print(f"tracing for {x.dtype.name}{x.shape} and factor={factor}")
    return x * factor


scale(tf.ones([2]), 2)
scale(tf.zeros([2]), 2)  # Only the tensor's values differ, so this prints nothing.
scale(tf.ones([3]), 2)
scale(tf.ones([3], tf.int32), 2)
result = scale(tf.ones([3]), 5)

# %% [markdown]
# A tensor is keyed by shape and dtype, and a Python value by its value. The cache belongs to this one
# `tf.function` object, and never drops a graph. [Does this retrace?](does-this-retrace.md) covers the other
# kinds of argument.
#
# ## What "N out of the last M" counts
#
# To show when the warning comes, `play` calls a function in a given pattern and prints any warnings. In a
# pattern, `T` is a call that traces, and a dot is a cache hit.

# %%
warnings = []


def collect(record: logging.LogRecord) -> bool:
    warnings.append(record.getMessage().partition(" to <")[0])
    return False


def play(pattern):
    # TensorFlow counts by code object, so compile a new one for each experiment.
    function = tf.function(eval(f"lambda value: {pattern!r}"), autograph=False)
    warnings.clear()
    tf.get_logger().addFilter(collect)
    try:
        for call in range(1, len(pattern) + 1):
            function(pattern[:call].count("T"))
    finally:
        tf.get_logger().removeFilter(collect)
    print(f"{pattern}: {function.experimental_get_tracing_count()} traces, warnings: {warnings}")


play("TTTT")
play("TTTTT")
play("T.T.TTTT")

# %% [markdown]
# N is the number of calls that traced, and the warning needs five of them. M is N plus the cache hits
# between those calls. The count is kept for the Python function's *code object*, not for the `tf.function`,
# so all the `tf.function`s that are made from one `def` add to one count. That is how
# [five Keras models](cases/rebuilt_model.md) trigger the warning with one trace each.
#
# ## TensorFlow warns only twice

# %%
play("T" * 30)

# %% [markdown]
# TensorFlow logs the warning at most twice for each code object. The tracing goes on.
#
# ## Silence proves nothing

# %%
play("T.." * 8)
play("T..." * 8)

# %% [markdown]
# Three cache hits after each trace are enough to keep the count from ever reaching five. A function that
# retraces once an epoch never warns, however long it runs. Nor do the traces of
# [tf.data](cases/predict_loop.md) and of [loaded SavedModels](cases/saved_model.md), or
# [XLA's compiles](cases/xla_shapes.md). To see them all, [record your program](explain.md).
