"""Evaluates the expression that a frame is about to read, without running any of the user's code."""

import inspect
import sys
from collections.abc import Callable, Iterable
from operator import attrgetter, itemgetter, methodcaller
from types import CodeType, FrameType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

from tf_retracing.recorder.callers import GENERATED, is_users
from tf_retracing.recorder.captures import values
from tf_retracing.recorder.captures.bytecode import Access, Chain, Scope
from tf_retracing.recorder.captures.reads import Route, route_from

_ABSENT = object()
_LAYOUT = ("shape", "dtype", "ndim", "size")
_WHOLE_CONTAINER = ("items", "values", "keys", "__iter__")


class ResolvedValue(NamedTuple):
    """The value of an expression, with its source text and the route by which to read it again."""

    name: str
    route: Route
    value: Any


class Resolver:
    """Evaluates expressions during one trace, and holds the user's objects only for that long."""

    def __init__(self) -> None:
        # Closure cells come from these, since a frame has none.
        self._functions: dict[int, FunctionType] = {}
        # A dict can't be held weakly, so one in a local variable is reached by the route that first led to
        # it.
        self._dicts: dict[int, ResolvedValue] = {}
        self._inner: set[str] = set()  # Variables of the traced code that its own inner functions share.

    def enter(self, code: CodeType) -> None:
        """Note the variables that some code shares with its inner functions, which aren't captures.

        AutoGraph turns each branch and loop body into such a function, and it is gone after the trace.
        """
        if not code.co_name.endswith("_factory"):  # AutoGraph's factories stand in for the real closure.
            self._inner.update(code.co_cellvars)

    def remember(self, candidates: Iterable[object]) -> None:
        """Keep the functions among these objects, to reach their closures and globals later."""
        for candidate in candidates:
            function = candidate.__func__ if type(candidate) is MethodType else candidate
            if type(function) is FunctionType:
                self._functions.setdefault(id(function), function)

    def resolve(self, frame: FrameType, chain: Chain) -> ResolvedValue | None:
        """Follow a chain as far as plain data goes, and return that value if it can be watched."""
        found = self._start(frame, chain)
        if found is None:
            return None
        is_whole = False
        for access, argument in chain.steps:
            if _is_library_module(found.value):
                return None
            if access is Access.ITEM_BY_VARIABLE:
                access, argument = Access.ITEM, frame.f_locals.get(argument, frame.f_globals.get(argument))
            if (further := self._step(found, access, argument)) is None:
                is_whole = access is Access.ATTRIBUTE and argument in _WHOLE_CONTAINER
                if isinstance(found.value, list | tuple | dict) and not is_whole:
                    return None  # A method such as `log.append` doesn't read the container.
                break
            found = further
        self.remember([found.value])
        if isinstance(found.value, dict) and not is_whole:
            self._dicts[id(found.value)] = found
            return None
        return found if found.route.getters and values.summary(found.value) is not None else None

    def _start(self, frame: FrameType, chain: Chain) -> ResolvedValue | None:
        """Resolve the variable at the start of a chain."""
        name = chain.name
        value = (frame.f_globals if chain.scope is Scope.GLOBAL else frame.f_locals).get(name, _ABSENT)
        if value is _ABSENT:
            return None
        if chain.scope is Scope.GLOBAL:
            route = self._globals(frame)
            return route and ResolvedValue(name, route.then(itemgetter(name), name), value)
        if chain.scope is Scope.CLOSURE and name not in self._inner and (route := self._cell(name, value)):
            return ResolvedValue(name, route, value)
        if id(value) in self._dicts:
            return self._dicts[id(value)]
        self.remember([value])
        if chain.steps and type(value).__weakrefoffset__:
            return ResolvedValue(name, route_from(value), value)
        return None

    def _globals(self, frame: FrameType) -> Route | None:
        """Return a route to a frame's globals."""
        module = sys.modules.get(frame.f_globals.get("__name__", ""))
        if getattr(module, "__dict__", None) is frame.f_globals:
            return route_from(module).then(vars, "globals")
        owners = (known for known in self._functions.values() if known.__globals__ is frame.f_globals)
        owner = next(owners, None)
        return owner and route_from(owner).then(attrgetter("__globals__"), "globals")

    def _cell(self, name: str, value: object) -> Route | None:
        """Return a route to the closure cell that has this name and value."""
        for function in self._functions.values():
            # AutoGraph's copy of a function shares its cells, but is gone after the trace.
            if name in function.__code__.co_freevars and GENERATED not in function.__code__.co_filename:
                index = function.__code__.co_freevars.index(name)
                route = route_from(function).then(attrgetter("__closure__"), "closure")
                route = route.then(itemgetter(index), index).then(attrgetter("cell_contents"), name)
                if route.follow() is value:
                    return route
        return None

    def _step(self, found: ResolvedValue, access: Access, argument: Any) -> ResolvedValue | None:
        """Apply one access to a value. Return None if the access might run code."""
        value = found.value
        is_sequence = isinstance(value, list | tuple)
        is_numeric = values.is_array(value) or values.is_tensor(value)
        getter: Callable[[Any], Any]
        if access is Access.LENGTH and (is_sequence or is_numeric or isinstance(value, dict)):
            name, getter = f"len({found.name})", len
        elif access is Access.ITEM and isinstance(value, dict) and type(argument) in values.SIMPLE:
            name, getter = f"{found.name}[{argument!r}]", methodcaller("get", argument)
        elif access is Access.ITEM and is_sequence and type(argument) is int:
            name, getter = f"{found.name}[{argument}]", itemgetter(argument)
        elif access is Access.ATTRIBUTE and (
            argument in _LAYOUT if is_numeric else self._is_data(value, argument)
        ):
            name, getter = f"{found.name}.{argument}", attrgetter(argument)
        else:
            return None
        return ResolvedValue(name, found.route.then(getter, (access, argument)), getter(value))

    def _is_data(self, holder: object, name: str) -> bool:
        """Return whether reading an attribute runs no code. A user's property is watched when it runs."""
        attribute = inspect.getattr_static(holder, name, _ABSENT)
        self.remember([attribute])
        is_field = type(attribute) is MemberDescriptorType or type(attribute).__name__ == "_tuplegetter"
        return attribute is not _ABSENT and (is_field or not hasattr(type(attribute), "__get__"))


def _is_library_module(value: object) -> bool:
    if not issubclass(type(value), ModuleType):
        return False
    file = vars(value).get("__file__")
    return not (file and is_users(file, vars(value).get("__name__", "")))
