"""A threshold is passed as a Python int."""

import tensorflow as tf

from tf_retracing.case import Case

case = Case(
    unit="thresholds",
    sizes=(2, 8, 50),  # Those above the default are measured only in a full sweep.
    default_size=8,
    demo_size=8,  # For the notebook.
    max_size=100,
    inputs=lambda size: list(range(size)),
    reference=lambda limits: [min(5, limit) for limit in limits],
    headline="steady",
)


def clip(limit):
    return tf.minimum(5, limit)


@case.variant("bad", traces=lambda n: n)
def python_int(limits):
    """Pass a Python int."""
    traced = tf.function(clip)
    return lambda: [traced(limit).numpy() for limit in limits]


@case.variant("fix", traces=1, best=True)
def tensor(limits):
    """Pass a tensor."""
    traced = tf.function(clip)
    return lambda: [traced(tf.constant(limit)).numpy() for limit in limits]


@case.variant("bad", traces=0, xla_compiles=0, correct=False)
def unclipped(limits):
    """Forget to clip."""
    return lambda: limits


@case.variant("baseline", traces=0, skip="never runs")
def absent(limits):
    """Not here."""
