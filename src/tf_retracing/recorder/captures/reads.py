"""A value that a trace read, and the way to read it again."""

import contextlib
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from tf_retracing.recorder.captures import values
from tf_retracing.recording import Site

_ABSENT = object()


class Route(NamedTuple):
    """The way to reach a value: a starting object and the getters to apply to it.

    Only the start is held, and weakly, since a closure can lead back to its own graph.
    """

    start: "weakref.ref[Any]"
    getters: tuple[Callable[[Any], Any], ...]
    key: tuple[object, ...]  # Equal for two routes that are the same.

    def then(self, getter: Callable[[Any], Any], key: object) -> "Route":
        """Return this route with one more getter, which `key` identifies."""
        return Route(self.start, (*self.getters, getter), (*self.key, key))

    def follow(self) -> Any:
        """Return the value that is now at the end of the route."""
        value = self.start()
        for getter in self.getters:
            value = getter(value)
        return value


def route_from(start: object) -> Route:
    """Return a route that starts and ends at an object."""
    return Route(weakref.ref(start), (), (id(start),))


class Read:
    """A value that a trace read, with a summary from which a later change can be detected."""

    __slots__ = ("_same", "_simple", "_summary", "array", "name", "route", "site", "text")

    def __init__(self, name: str, route: Route, site: Site | None, value: Any) -> None:
        self.name, self.route, self.site = name, route, site
        self.text = values.text(value)
        self.array = (value.size, value.nbytes) if values.is_array(value) else None
        self._summary = self._summarise(value)
        # These two let the usual check be a quick comparison by identity.
        self._simple = value if type(value) in values.SIMPLE else _ABSENT
        self._same = weakref.ref(value) if values.is_tensor(value) or values.is_stateful(value) else None

    def change(self) -> str | None:
        """Return the text of the current value if it has changed, or else None."""
        try:
            value = self.route.follow()
            if value is self._simple or (self._same is not None and value is self._same()):
                return None
            if self._summarise(value) in (self._summary, None):
                return None
            text = values.text(value)
        except Exception:  # An object on the route is gone.
            return None
        return f"another {text}" if text == self.text else text

    def again(self) -> "Read | None":
        """Repeat the read now. Return None if the value can no longer be reached."""
        with contextlib.suppress(Exception):
            return type(self)(self.name, self.route, self.site, self.route.follow())
        return None

    @staticmethod
    def _summarise(value: Any) -> object:
        return values.summary(value)


class KerasSetting(Read):
    """A setting of a Keras object that Keras's own code read. Its site is the line that changed it."""

    __slots__ = ()

    @staticmethod
    def _summarise(value: Any) -> object:
        """Summarise a setting. A callable, such as an activation or a schedule, is known by its identity."""
        return id(value) if callable(value) else values.summary(value)


class Reads(list[Read]):
    """The values that one trace read. The list's items are checked before each run of the graph.

    A model has too many settings to check each time, so a setting joins the list only once the program
    changes it.
    """

    def __init__(self) -> None:
        self.settings: dict[object, KerasSetting] = {}  # Keyed by the key of the setting's route.

    def with_settings(self) -> list[Read]:
        """Return all the reads, including the settings that haven't changed."""
        return [*self, *self.settings.values()]
