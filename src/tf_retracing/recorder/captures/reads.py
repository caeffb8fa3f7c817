"""A value that a trace read, and the way to read it again."""

import contextlib
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from tf_retracing.recorder.captures import values
from tf_retracing.recording import Site

_ABSENT = object()


class Route(NamedTuple):
    """How to reach a value. Only its start is held, weakly, since a closure can lead back to its graph."""

    start: "weakref.ref[Any]"
    getters: tuple[Callable[[Any], Any], ...]
    key: tuple[object, ...]  # Equal for two routes that are the same.

    def then(self, getter: Callable[[Any], Any], key: object) -> "Route":
        return Route(self.start, (*self.getters, getter), (*self.key, key))

    def follow(self) -> Any:
        value = self.start()
        for getter in self.getters:
            value = getter(value)
        return value


def route_from(start: object) -> Route:
    return Route(weakref.ref(start), (), (id(start),))


class Read:
    __slots__ = ("_same", "_simple", "_summary", "array", "name", "route", "site", "text")

    def __init__(self, name: str, route: Route, site: Site | None, value: Any) -> None:
        self.name, self.route, self.site = name, route, site
        self.text = values.text(value)
        self.array = (value.size, value.nbytes) if values.is_array(value) else None
        self._summary = self._sum_up(value)
        # These two settle the usual check by identity.
        self._simple = value if type(value) in values.SIMPLE else _ABSENT
        self._same = weakref.ref(value) if values.is_tensor(value) or values.is_stateful(value) else None

    def change(self) -> str | None:
        """The text of the present value, if that is a different one."""
        try:
            value = self.route.follow()
            if value is self._simple or (self._same is not None and value is self._same()):
                return None
            if self._sum_up(value) in (self._summary, None):
                return None
            text = values.text(value)
        except Exception:  # Its owner is gone.
            return None
        return f"another {text}" if text == self.text else text

    def again(self) -> "Read | None":
        """The same read, made now."""
        with contextlib.suppress(Exception):
            return type(self)(self.name, self.route, self.site, self.route.follow())
        return None

    @staticmethod
    def _sum_up(value: Any) -> object:
        return values.summary(value)


class Setting(Read):
    """A setting of a Keras object that Keras's own code read. Its site is the line that changed it."""

    __slots__ = ()

    @staticmethod
    def _sum_up(value: Any) -> object:
        """An activation or a schedule is known by its identity."""
        return id(value) if callable(value) else values.summary(value)


class Reads(list[Read]):
    """What one trace read. The items are checked before each run of its graph.

    A model has too many settings for that, so each becomes an item only once the program changes it.
    """

    def __init__(self) -> None:
        self.settings: dict[object, Setting] = {}  # By the key of the route.

    def with_settings(self) -> list[Read]:
        return [*self, *self.settings.values()]
