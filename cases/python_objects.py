"""A config object or a lambda is made for each call, and each one traces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_retracing.case import Case, Pass, RealWorkload, tensorflow_at_least
from tf_retracing.cases._models import normal

VOLATILITY = 0.2


class Book(NamedTuple):
    """Simulated price shocks, and the strikes of the options to price."""

    shocks: tf.Tensor  # (paths, days)
    strikes: list[float]  # One for each call. Only two values occur.


def make_book(calls: int, paths: int = 2000, days: int = 1) -> Book:
    """Return a book whose options alternate between two strikes."""
    return Book(tf.constant(normal(paths, days)), [(0.9, 1.1)[call % 2] for call in range(calls)])


def make_real_book(calls: int) -> Book:
    """Return the real workload."""
    return make_book(calls, paths=20_000, days=63)


def expected_prices(book: Book) -> list[np.ndarray]:
    """Compute the right prices in NumPy."""
    variance = VOLATILITY**2 / book.shocks.shape[1]
    average = np.exp(np.cumsum(variance**0.5 * book.shocks.numpy() - variance / 2, axis=1)).mean(axis=1)
    return [np.maximum(average - strike, 0).mean() for strike in book.strikes]


case = Case(
    unit="calls",
    sizes=(3, 10, 50, 200),
    default_size=10,
    demo_size=8,
    max_size=5000,
    inputs=make_book,
    reference=expected_prices,
    real=RealWorkload(
        summary="a Monte Carlo option price, with 20,000 paths of 63 days",
        unit="calls",
        size=140,
        inputs=make_real_book,
    ),
)


@dataclass(frozen=True)
class Option:
    """An option's terms, as a frozen dataclass."""

    strike: float
    volatility: float = VOLATILITY


def average_price(shocks: tf.Tensor, volatility: float) -> tf.Tensor:
    """Return the average price along each simulated path."""
    variance = volatility**2 / shocks.shape[1]
    return tf.reduce_mean(tf.exp(tf.cumsum(variance**0.5 * shocks - variance / 2, axis=1)), axis=1)


def option_price(shocks: tf.Tensor, option: Any) -> tf.Tensor:
    """Return the Monte Carlo price of an option."""
    return tf.reduce_mean(tf.nn.relu(average_price(shocks, option.volatility) - option.strike))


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
        return tf.reduce_mean(payoff(average_price(shocks, VOLATILITY)))

    def quote(strike: float) -> np.ndarray:
        return price(book.shocks, lambda average: tf.nn.relu(average - strike)).numpy()

    return lambda: [quote(strike) for strike in book.strikes]


class OptionTuple(NamedTuple):
    """An option's terms, as a NamedTuple."""

    strike: np.float32
    volatility: float = VOLATILITY


@case.variant("fix", traces=1)
def named_tuple(book: Book) -> Pass:
    """Use a NamedTuple, which TensorFlow looks inside, with a NumPy scalar or a tensor for what varies."""
    price = tf.function(option_price)
    return lambda: [price(book.shocks, OptionTuple(np.float32(strike))).numpy() for strike in book.strikes]


@case.variant("fix", traces=lambda n: min(n, 2))
def reuse_objects(book: Book) -> Pass:
    """Keep one object alive for each distinct config. This also works for function arguments."""
    price = tf.function(option_price)
    option_at = cache(Option)
    return lambda: [price(book.shocks, option_at(strike)).numpy() for strike in book.strikes]


class OptionTensors(tf.experimental.ExtensionType):
    """An option's terms, as an ExtensionType."""

    strike: tf.Tensor
    volatility: float = VOLATILITY


@case.variant("fix", traces=1)
def extension_type(book: Book) -> Pass:
    """Use an ExtensionType, which converts its tensor fields for you."""
    price = tf.function(option_price)
    return lambda: [price(book.shocks, OptionTensors(strike)).numpy() for strike in book.strikes]


@dataclass(frozen=True)
class ByValue(tf.types.experimental.TraceType):
    """A trace type that matches an immutable object by its value, and keeps the object alive."""

    value: Any

    def is_subtype_of(self, other: Any) -> bool:
        """Return whether the graph that was traced for `other` serves this value too."""
        return self == other

    def most_specific_common_supertype(self, others: Sequence[Any]) -> "ByValue | None":
        """Return this type if all the others equal it, and otherwise None."""
        return self if all(self == other for other in others) else None

    def placeholder_value(self, context: Any = None) -> Any:
        """Return the object that the function receives while it is traced."""
        return self.value


class TracedOption(Option):
    """An option that TensorFlow compares by value."""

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
    """An option's terms, as an object that can be changed."""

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


@case.variant("fix", traces=0, best=True)
def eager(book: Book) -> Pass:
    """Drop tf.function. A few large operations have little to gain from a graph."""
    return lambda: [option_price(book.shocks, Option(strike)).numpy() for strike in book.strikes]
