"""Counts a trace's operations as they are made: which code made each, and which loops repeated them.

It keeps the Python stack of the previous operation. The next operation's stack shares its outer frames, so
only the new frames are looked at. An innermost shared frame that hasn't moved forward is in a loop.
"""

import dis
import enum
import functools
from collections import Counter
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from tf_retracing.recorder.callers import GENERATED, KERAS_MODULES, is_users, site_at, users_site
from tf_retracing.recorder.loops import Made, Rounds, repeated_loops
from tf_retracing.recording import GRADIENTS, Author, Loop, Site

_KEPT_AUTHORS = 20
_GRADIENT_FUNCTIONS = ("imperative_grad", "_GradientsHelper")
# In converted code, these run a Python loop, or call a built-in function such as sum() that runs one.
_AUTOGRAPH_LOOPS = ("_py_for_stmt", "_py_while_stmt", "_call_unconverted", "converted_call")
_GRAPH_LOOPS = ("While", "StatelessWhile", "ReduceDataset")
_KERAS_ENTRIES = ("__call__", "apply", "apply_gradients", "update_state")
_KERAS_KINDS = {"Metric": "metric", "Loss": "loss", "Layer": "layers"}


class _Code(enum.Enum):
    """Whose code a frame runs, as far as that matters here."""

    USER = enum.auto()
    LIBRARY = enum.auto()
    KERAS = enum.auto()
    KERAS_ENTRY = enum.auto()
    GRADIENT = enum.auto()
    AUTOGRAPH_LOOP = enum.auto()
    TENSORFLOW = enum.auto()


@dataclass(slots=True)
class _Level:
    """A frame of the previous operation's stack."""

    frame: FrameType  # Held, so that no other frame can be taken for it.
    kind: _Code
    position: int
    entered: int  # How many operations there were when it reached that position.
    author: Author
    is_sealed: bool  # Whether the author also gets what inner frames make.
    visits: list[tuple[int, int]] = field(default_factory=list)  # Each earlier position, with `entered`.
    loops: dict[int, Rounds] = field(default_factory=dict)  # By the position at which the loop starts.


class Census:
    """Counts the operations of one trace. It holds frames and tensors only until that trace ends."""

    def __init__(self, root: FrameType) -> None:
        self._levels = [_Level(root, _Code.TENSORFLOW, 0, 0, Author("", None), False)]
        self._depths = {root: 0}
        self._kinds: dict[int, tuple[CodeType, _Code]] = {}  # Hashing code is slow, so it goes by address.
        self._sites: dict[tuple[int, int], Site | None] = {}
        self._made: list[Made] = []
        self._rounds: list[Rounds] = []

    def count(self, frame: FrameType | None, kind: str, inputs: Any, operation: Any, graph: Any) -> None:
        """Note an operation that a frame has just made."""
        new, depths, levels = [], self._depths, self._levels
        while frame is not None and frame not in depths:
            new.append(frame)
            frame = frame.f_back
        depth = depths[frame] if frame else 0  # A replica of tf.distribute has a stack of its own.
        self._leave(depth)
        if levels[depth].kind is not _Code.TENSORFLOW:
            self._move(levels[depth], graph)
        for frame in reversed(new):
            known = self._kinds.get(id(frame.f_code)) or self._classify(frame)
            # Most frames are TensorFlow's. One of them is enough to show that its caller has called again.
            if known[1] is not _Code.TENSORFLOW or levels[-1].kind is not _Code.TENSORFLOW:
                depths[frame] = len(levels)
                levels.append(self._enter(frame, known[1], levels[-1]))
        self._made.append(Made(kind, inputs, operation, graph, levels[-1].author))

    @property
    def has_graph_loop(self) -> bool:
        return any(made.kind in _GRAPH_LOOPS for made in self._made)

    def finish(self) -> tuple[tuple[tuple[Author, int], ...], tuple[Loop, ...]]:
        """Return who made the most operations, and the loops that made many copies."""
        self._leave(0)
        authors = Counter(made.author for made in self._made).most_common(_KEPT_AUTHORS)
        others = len(self._made) - sum(count for _, count in authors)
        authors += [(Author("", None), others)] * bool(others)
        return tuple(authors), repeated_loops(self._rounds, self._made)

    def _leave(self, depth: int) -> None:
        while len(self._levels) > depth + 1:
            level = self._levels.pop()
            del self._depths[level.frame]
            for rounds in level.loops.values():
                self._close(rounds)

    def _close(self, rounds: Rounds) -> None:
        rounds.bounds.append(len(self._made))
        self._rounds.append(rounds)

    def _classify(self, frame: FrameType) -> tuple[CodeType, _Code]:
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        file = frame.f_globals.get("__file__", "") if GENERATED in code.co_filename else code.co_filename
        if is_users(str(file), module):
            kind = _Code.USER
        elif module.startswith(KERAS_MODULES):
            kind = _Code.KERAS_ENTRY if code.co_name in _KERAS_ENTRIES else _Code.KERAS
        elif not module.startswith(("tensorflow.", "tf_retracing.")):
            kind = _Code.LIBRARY
        elif code.co_name in _GRADIENT_FUNCTIONS:
            kind = _Code.GRADIENT
        else:
            kind = _Code.AUTOGRAPH_LOOP if code.co_name in _AUTOGRAPH_LOOPS else _Code.TENSORFLOW
        return self._kinds.setdefault(id(code), (code, kind))

    def _enter(self, frame: FrameType, kind: _Code, outer: _Level) -> _Level:
        level = _Level(frame, kind, frame.f_lasti, len(self._made), outer.author, outer.is_sealed)
        if level.is_sealed:
            return level
        if kind is _Code.USER:
            self._credit_line(level)
        elif kind is _Code.GRADIENT:
            level.author, level.is_sealed = Author(GRADIENTS, outer.author.site), True
        elif kind is _Code.KERAS_ENTRY and (role := _keras_role(type(frame.f_locals.get("self")))):
            level.author, level.is_sealed = Author(role, outer.author.site), not role.endswith(" layers")
        return level

    def _credit_line(self, level: _Level) -> None:
        key = id(level.frame.f_code), level.position
        if key not in self._sites:
            self._sites[key] = users_site(level.frame)
        level.author = Author("", self._sites[key] or level.author.site)

    def _move(self, level: _Level, graph: Any) -> None:
        """Follow the innermost frame that is still running to its new position."""
        before, now, code = level.position, level.frame.f_lasti, level.frame.f_code
        level.visits.append((before, level.entered))
        level.position, level.entered = now, len(self._made)
        if level.is_sealed:
            return
        if level.kind is _Code.USER:
            self._credit_line(level)
        for start in [
            start for start, rounds in level.loops.items() if not start <= now <= rounds.last_position
        ]:
            self._close(level.loops.pop(start))
        if now > before:
            return
        # With no loop in the code, a built-in function is calling back, as sum() does with a generator.
        around = (loop for loop in _loops_in(code) if loop[0] <= now and before <= loop[1])
        start, end, line = next(around, (now, now, None))
        if start not in level.loops:
            first = next((count for position, count in level.visits if position >= start), level.entered)
            level.loops[start] = Rounds(self._describe(level, line, graph), end, [first])
        level.loops[start].bounds.append(level.entered)
        level.visits.clear()

    def _describe(self, level: _Level, line: int | None, graph: Any) -> Loop:
        site, code = level.author.site, level.frame.f_code
        if site and line and level.kind is _Code.USER and GENERATED not in code.co_filename:
            site = site_at(site.file, line)
        outwards = (outer for outer in reversed(self._levels) if outer.kind is not _Code.TENSORFLOW)
        owner = next((outer for outer in outwards if outer.kind is not _Code.AUTOGRAPH_LOOP), level)
        package = str(owner.frame.f_globals.get("__name__")).partition(".")[0]
        return Loop(
            site=site,
            library=None if owner.kind is _Code.USER else package,
            layer=level.author.role.removesuffix(" layers"),
            is_recurrent_layer=owner.kind is _Code.KERAS and "rnn" in owner.frame.f_code.co_name,
            is_in_graph_loop=_is_in_loop_body(graph),
        )


@functools.lru_cache(maxsize=256)
def _loops_in(code: CodeType) -> list[tuple[int, int, int | None]]:
    """Return the first position, the last position and the line of each loop, the shortest first."""
    jumps = (step for step in dis.get_instructions(code) if step.opcode in (*dis.hasjrel, *dis.hasjabs))
    ends = {jump.argval: jump.offset for jump in jumps if jump.argval < jump.offset}

    def first_line(start: int, end: int) -> int | None:
        return min(
            (line for low, high, line in code.co_lines() if line and high > start and low <= end),
            default=None,
        )

    loops = [(start, end, first_line(start, end)) for start, end in ends.items()]
    return sorted(loops, key=lambda loop: loop[1] - loop[0])


def _keras_role(kind: type) -> str | None:
    """Name a layer, a loss, a metric or an optimizer by its class."""
    for base in kind.__mro__:
        word = "optimizer" if "Optimizer" in base.__name__ else _KERAS_KINDS.get(base.__name__)
        if word and str(base.__module__).startswith(KERAS_MODULES):
            return f"{kind.__name__[:80]} {word}"
    return None


def _is_in_loop_body(graph: Any) -> bool:
    while graph is not None and type(graph).__name__ != "WhileBodyFuncGraph":
        graph = getattr(graph, "outer_graph", None)
    return graph is not None
