"""Rank films for visitors whose histories differ in length."""

import numpy as np
from ranking import best_film

from tf_retracing.case import Case

case = Case(unit="visitors", default_size=20, inputs=lambda size: [np.arange(1, n + 2) for n in range(size)])


@case.variant()
def as_shipped(histories):
    """The ranker as it is deployed."""
    return lambda: [best_film(history).numpy() for history in histories]
