"""A config object or a lambda is made for each call, and each one traces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_retracing.case import Case, Pass, tensorflow_at_least

VOLATILITY = 0.2


class Book(NamedTuple):
    shocks: tf.Tensor
    strikes: list[float]  # One for each call. Only two values occur.


def make_book(calls: int) -> Book:
    shocks = tf.constant(np.random.default_rng(0).normal(size=2000), tf.float32)
    return Book(shocks, [(0.9, 1.1)[call % 2] for call in range(calls)])


def expected_prices(book: Book) -> list[np.ndarray]:
    final = np.exp(VOLATILITY * book.shocks.numpy() - VOLATILITY**2 / 2)
    return [np.maximum(final - strike, 0).mean() for strike in book.strikes]


case = Case(
    unit="calls",
    sizes=(3, 10, 50, 200),
    default_size=10,
    demo_size=8,
    max_size=5000,
    inputs=make_book,
    reference=expected_prices,
)


@dataclass(frozen=True)
class Option:
    strike: float
    volatility: float = VOLATILITY


def option_price(shocks: tf.Tensor, option: Any) -> tf.Tensor:
    final = tf.exp(option.volatility * shocks - option.volatility**2 / 2)
    return tf.reduce_mean(tf.nn.relu(final - option.strike))


@case.variant("bad", traces=lambda n: n)
def temporary_dataclass(book: Book) -> Pass:
    """Pass a new frozen dataclass. The equal one from the last call is gone, so it can't match."""
    price = tf.function(option_price)
    return lambda: [price(book.shocks, Option(strike)).numpy() for strike in book.strikes]


@case.variant("bad", traces=lambda n: n)
def new_lambda(book: Book) -> Pass:
    """Pass a new lambda."""

    @tf.function
    def price(shocks: tf.Tensor, payoff: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
        return tf.reduce_mean(payoff(tf.exp(VOLATILITY * shocks - VOLATILITY**2 / 2)))

    def quote(strike: float) -> np.ndarray:
        return price(book.shocks, lambda final: tf.nn.relu(final - strike)).numpy()

    return lambda: [quote(strike) for strike in book.strikes]


@case.variant("fix", traces=lambda n: min(n, 2))
def reuse_objects(book: Book) -> Pass:
    """Keep one object alive for each distinct config. This works for functions too."""
    price = tf.function(option_price)
    option_at = cache(Option)
    return lambda: [price(book.shocks, option_at(strike)).numpy() for strike in book.strikes]


class OptionTuple(NamedTuple):
    strike: np.float32
    volatility: float = VOLATILITY


@case.variant("fix", traces=1, best=True)
def named_tuple(book: Book) -> Pass:
    """Use a NamedTuple, which TensorFlow looks inside, with a tensor for what varies."""
    price = tf.function(option_price)
    return lambda: [price(book.shocks, OptionTuple(np.float32(strike))).numpy() for strike in book.strikes]


class OptionTensors(tf.experimental.ExtensionType):
    strike: tf.Tensor
    volatility: float = VOLATILITY


@case.variant("fix", traces=1)
def extension_type(book: Book) -> Pass:
    """Use an ExtensionType, which converts its tensor fields for you."""
    price = tf.function(option_price)
    return lambda: [price(book.shocks, OptionTensors(strike)).numpy() for strike in book.strikes]


@dataclass(frozen=True)
class ByValue(tf.types.experimental.TraceType):
    """Keys the trace on an immutable object's value, and keeps the object alive."""

    value: Any

    def is_subtype_of(self, other: Any) -> bool:
        return self == other

    def most_specific_common_supertype(self, others: Sequence[Any]) -> "ByValue | None":
        return self if all(self == other for other in others) else None

    def placeholder_value(self, context: Any = None) -> Any:
        return self.value


class TracedOption(Option):
    def __tf_tracing_type__(self, context: Any) -> ByValue:
        return ByValue(self)


@case.variant(
    "fix",
    traces=lambda n: min(n, 2),
    skip=None if tensorflow_at_least("2.13") else "the public TraceType methods suffice from TensorFlow 2.13",
)
def tracing_protocol(book: Book) -> Pass:
    """Tell TensorFlow how to compare your class, with __tf_tracing_type__."""
    price = tf.function(option_price)
    return lambda: [price(book.shocks, TracedOption(strike)).numpy() for strike in book.strikes]


@case.variant("myth", traces=lambda n: n)
def reduce_retracing(book: Book) -> Pass:
    """Set reduce_retracing=True and keep passing new objects."""
    price = tf.function(option_price, reduce_retracing=True)
    return lambda: [price(book.shocks, Option(strike)).numpy() for strike in book.strikes]


class Settings:
    strike = 1.0
    volatility = VOLATILITY


@case.variant("trap", traces=1)
def mutate_one_object(book: Book) -> Pass:
    """Reuse one object and change its attribute. The graph keeps the first value."""
    price = tf.function(option_price)
    settings = Settings()

    def quote(strike: float) -> np.ndarray:
        settings.strike = strike
        return price(book.shocks, settings).numpy()

    return lambda: [quote(strike) for strike in book.strikes]


@case.variant("baseline", traces=0)
def eager(book: Book) -> Pass:
    """No tf.function."""
    return lambda: [option_price(book.shocks, Option(strike)).numpy() for strike in book.strikes]
