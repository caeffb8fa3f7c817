"""Counts a trace's operations as they are made: which code made each, and which loops repeated them.

The census keeps the Python stack of the previous operation. The next operation's stack shares its outer
frames, so only the new frames are examined. If the innermost shared frame hasn't moved forward in its
bytecode, that frame is in a loop.

An operation's author is the code that gets the credit for making it: a line of the user's code, a Keras
object such as a layer, or the computation of gradients.
"""

import dis
import enum
import functools
from collections import Counter
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from tf_retracing.recorder.callers import GENERATED, KERAS_MODULES, is_users, site_at, users_site
from tf_retracing.recorder.loops import CreatedOperation, LoopExecution, repeated_loops
from tf_retracing.recording import GRADIENTS, Author, Loop, Site

_KEPT_AUTHORS = 20
_GRADIENT_FUNCTIONS = ("imperative_grad", "_GradientsHelper")
# In converted code, these run a Python loop, or call a built-in function such as sum() that runs one.
_AUTOGRAPH_LOOPS = ("_py_for_stmt", "_py_while_stmt", "_call_unconverted", "converted_call")
_GRAPH_LOOPS = ("While", "StatelessWhile", "ReduceDataset")
_KERAS_ENTRIES = ("__call__", "apply", "apply_gradients", "update_state")
_KERAS_KINDS = {"Metric": "metric", "Loss": "loss", "Layer": "layers"}


class _FrameKind(enum.Enum):
    """The kind of code that a frame runs."""

    USER = enum.auto()
    LIBRARY = enum.auto()
    KERAS = enum.auto()
    KERAS_ENTRY = enum.auto()
    GRADIENT = enum.auto()
    AUTOGRAPH_LOOP = enum.auto()
    TENSORFLOW = enum.auto()


@dataclass(slots=True)
class _StackEntry:
    """A frame of the previous operation's stack."""

    frame: FrameType  # Holding the frame stops a new frame from reusing its address.
    kind: _FrameKind
    position: int
    entered: int  # The number of operations when the frame reached that bytecode position.
    author: Author
    is_sealed: bool  # Whether the author is also credited with the operations of inner frames.
    visits: list[tuple[int, int]] = field(default_factory=list)  # Each earlier position, with `entered`.
    loops: dict[int, LoopExecution] = field(default_factory=dict)  # Keyed by the loop's first position.


class Census:
    """Counts the operations of one trace. It holds frames and tensors only until that trace ends."""

    def __init__(self, root: FrameType) -> None:
        self._stack = [_StackEntry(root, _FrameKind.TENSORFLOW, 0, 0, Author("", None), False)]
        self._depths = {root: 0}
        # Hashing a code object is slow, so the key is its address.
        self._kinds: dict[int, tuple[CodeType, _FrameKind]] = {}
        self._sites: dict[tuple[int, int], Site | None] = {}
        self._made: list[CreatedOperation] = []
        self._executions: list[LoopExecution] = []

    def count(self, frame: FrameType | None, kind: str, inputs: Any, operation: Any, graph: Any) -> None:
        """Count an operation that a frame has just made."""
        new, depths, stack = [], self._depths, self._stack
        while frame is not None and frame not in depths:
            new.append(frame)
            frame = frame.f_back
        depth = depths[frame] if frame else 0  # A replica of tf.distribute has a stack of its own.
        self._leave(depth)
        if stack[depth].kind is not _FrameKind.TENSORFLOW:
            self._move(stack[depth], graph)
        for frame in reversed(new):
            known = self._kinds.get(id(frame.f_code)) or self._classify(frame)
            # Most frames are TensorFlow's. Of several in a row, only the first is needed to show a new call.
            if known[1] is not _FrameKind.TENSORFLOW or stack[-1].kind is not _FrameKind.TENSORFLOW:
                depths[frame] = len(stack)
                stack.append(self._enter(frame, known[1], stack[-1]))
        self._made.append(CreatedOperation(kind, inputs, operation, graph, stack[-1].author))

    @property
    def has_graph_loop(self) -> bool:
        """Whether the trace made a TensorFlow loop, such as tf.while_loop."""
        return any(made.kind in _GRAPH_LOOPS for made in self._made)

    def finish(self) -> tuple[tuple[tuple[Author, int], ...], tuple[Loop, ...]]:
        """Return the authors with the most operations, and the loops that made many copies."""
        self._leave(0)
        authors = Counter(made.author for made in self._made).most_common(_KEPT_AUTHORS)
        others = len(self._made) - sum(count for _, count in authors)
        authors += [(Author("", None), others)] * bool(others)
        return tuple(authors), repeated_loops(self._executions, self._made)

    def _leave(self, depth: int) -> None:
        """Drop the frames deeper than `depth`, which have returned, and close their loops."""
        while len(self._stack) > depth + 1:
            entry = self._stack.pop()
            del self._depths[entry.frame]
            for execution in entry.loops.values():
                self._close(execution)

    def _close(self, execution: LoopExecution) -> None:
        execution.bounds.append(len(self._made))
        self._executions.append(execution)

    def _classify(self, frame: FrameType) -> tuple[CodeType, _FrameKind]:
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        file = frame.f_globals.get("__file__", "") if GENERATED in code.co_filename else code.co_filename
        if is_users(str(file), module):
            kind = _FrameKind.USER
        elif module.startswith(KERAS_MODULES):
            kind = _FrameKind.KERAS_ENTRY if code.co_name in _KERAS_ENTRIES else _FrameKind.KERAS
        elif not module.startswith(("tensorflow.", "tf_retracing.")):
            kind = _FrameKind.LIBRARY
        elif code.co_name in _GRADIENT_FUNCTIONS:
            kind = _FrameKind.GRADIENT
        else:
            kind = _FrameKind.AUTOGRAPH_LOOP if code.co_name in _AUTOGRAPH_LOOPS else _FrameKind.TENSORFLOW
        return self._kinds.setdefault(id(code), (code, kind))

    def _enter(self, frame: FrameType, kind: _FrameKind, outer: _StackEntry) -> _StackEntry:
        """Return the entry for a new frame, with the author that its operations are credited to."""
        entry = _StackEntry(frame, kind, frame.f_lasti, len(self._made), outer.author, outer.is_sealed)
        if entry.is_sealed:
            return entry
        if kind is _FrameKind.USER:
            self._credit_line(entry)
        elif kind is _FrameKind.GRADIENT:
            entry.author, entry.is_sealed = Author(GRADIENTS, outer.author.site), True
        elif kind is _FrameKind.KERAS_ENTRY and (role := _keras_role(type(frame.f_locals.get("self")))):
            entry.author, entry.is_sealed = Author(role, outer.author.site), not role.endswith(" layers")
        return entry

    def _credit_line(self, entry: _StackEntry) -> None:
        key = id(entry.frame.f_code), entry.position
        if key not in self._sites:
            self._sites[key] = users_site(entry.frame)
        entry.author = Author("", self._sites[key] or entry.author.site)

    def _move(self, entry: _StackEntry, graph: Any) -> None:
        """Follow the innermost shared frame to its new position. A step backwards starts a loop iteration."""
        before, now, code = entry.position, entry.frame.f_lasti, entry.frame.f_code
        entry.visits.append((before, entry.entered))
        entry.position, entry.entered = now, len(self._made)
        if entry.is_sealed:
            return
        if entry.kind is _FrameKind.USER:
            self._credit_line(entry)
        ended = [start for start, loop in entry.loops.items() if not start <= now <= loop.last_position]
        for start in ended:
            self._close(entry.loops.pop(start))
        if now > before:
            return
        # With no loop in the code, a built-in function is calling back, as sum() does with a generator.
        around = (loop for loop in _loops_in(code) if loop[0] <= now and before <= loop[1])
        start, end, line = next(around, (now, now, None))
        if start not in entry.loops:
            first = next((count for position, count in entry.visits if position >= start), entry.entered)
            entry.loops[start] = LoopExecution(self._describe(entry, line, graph), end, [first])
        entry.loops[start].bounds.append(entry.entered)
        entry.visits.clear()

    def _describe(self, entry: _StackEntry, line: int | None, graph: Any) -> Loop:
        site, code = entry.author.site, entry.frame.f_code
        if site and line and entry.kind is _FrameKind.USER and GENERATED not in code.co_filename:
            site = site_at(site.file, line)
        outwards = (outer for outer in reversed(self._stack) if outer.kind is not _FrameKind.TENSORFLOW)
        owner = next((outer for outer in outwards if outer.kind is not _FrameKind.AUTOGRAPH_LOOP), entry)
        package = str(owner.frame.f_globals.get("__name__")).partition(".")[0]
        return Loop(
            site=site,
            library=None if owner.kind is _FrameKind.USER else package,
            layer=entry.author.role.removesuffix(" layers"),
            is_recurrent_layer=owner.kind is _FrameKind.KERAS and "rnn" in owner.frame.f_code.co_name,
            is_in_graph_loop=_is_in_loop_body(graph),
        )


@functools.lru_cache(maxsize=256)
def _loops_in(code: CodeType) -> list[tuple[int, int, int | None]]:
    """Return the first position, the last position and the line of each loop, the shortest first."""
    jumps = (step for step in dis.get_instructions(code) if step.opcode in (*dis.hasjrel, *dis.hasjabs))
    ends = {jump.argval: jump.offset for jump in jumps if jump.argval < jump.offset}

    def first_line(start: int, end: int) -> int | None:
        lines = (line for low, high, line in code.co_lines() if line and high > start and low <= end)
        return min(lines, default=None)

    loops = [(start, end, first_line(start, end)) for start, end in ends.items()]
    return sorted(loops, key=lambda loop: loop[1] - loop[0])


def _keras_role(kind: type) -> str | None:
    """Return a label such as "Dense layers" for a class of Keras layer, loss, metric or optimizer."""
    for base in kind.__mro__:
        word = "optimizer" if "Optimizer" in base.__name__ else _KERAS_KINDS.get(base.__name__)
        if word and str(base.__module__).startswith(KERAS_MODULES):
            return f"{kind.__name__[:80]} {word}"
    return None


def _is_in_loop_body(graph: Any) -> bool:
    while graph is not None and type(graph).__name__ != "WhileBodyFuncGraph":
        graph = getattr(graph, "outer_graph", None)
    return graph is not None
