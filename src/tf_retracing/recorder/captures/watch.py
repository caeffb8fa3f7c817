"""Follows the user's code, instruction by instruction, while TensorFlow traces it."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

from tf_retracing.recorder.callers import GENERATED, KERAS_MODULES, is_users, users_site
from tf_retracing.recorder.captures.bytecode import read_code
from tf_retracing.recorder.captures.keras_settings import setting_key, setting_of, settings_read
from tf_retracing.recorder.captures.reads import KerasSetting, Read, Reads
from tf_retracing.recorder.captures.resolver import Resolver

MAX_INSTRUCTIONS = 50_000  # After this many of the user's instructions, a trace is no longer followed.
MAX_READS = 200  # The limit for one graph, since every read is checked on every call.
QUIET_CALLS = 8  # A loop's call into a library is followed until it has shown nothing new this often.
_library_files: set[str] = set()  # The files known to belong to libraries other than Keras.
_keras_files: set[str] = set()
on_return: list[Callable[[FrameType], None]] = []  # These listeners get each followed frame as it returns.


class ReadWatch:
    """Collects the reads of the traces that are open in one thread."""

    def __init__(self, *, notifies_listeners: bool = True) -> None:
        self._notifies_listeners = notifies_listeners
        self._open: list[dict[object, Read]] = []
        self._resolver = Resolver()
        self._stored: set[str] = set()
        self._instructions = 0
        # Each count is stored with the objects whose ids are in its key, so that those ids aren't reused.
        self._quiet_calls: dict[object, tuple[int, object]] = {}
        self.is_following = False
        self.was_displaced = False  # Whether another trace function took over during the last `following`.

    @property
    def was_cut_short(self) -> bool:
        """Whether the last trace that was followed ran past MAX_INSTRUCTIONS."""
        return self._instructions > MAX_INSTRUCTIONS

    @contextlib.contextmanager
    def collecting(self) -> Iterator[Reads]:
        """Yield a list that gets a trace's reads when it ends, except values that the trace changed."""
        reads = Reads()
        self._open.append({})
        try:
            yield reads
        finally:
            found = self._open.pop().values()
            if found:
                unassigned = [read for read in found if read.name.rpartition(".")[2] not in self._stored]
                steady = [read for read in unassigned if read.change() is None]
                reads += [read for read in steady if not isinstance(read, KerasSetting)][:MAX_READS]
                reads.settings = {read.route.key: read for read in steady if isinstance(read, KerasSetting)}
            if not self._open:
                self._stored.clear()

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        """Follow the user's code with `sys.settrace` for the length of a block."""
        self._instructions, self.is_following = 0, True
        # Python 3.12 reports no opcodes unless a frame has already asked for them.
        sys._getframe().f_trace_opcodes = True
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            is_tracer = sys.gettrace() == self._on_call  # A breakpoint may have put a debugger in its place.
            if is_tracer:
                sys.settrace(None)
            self.was_displaced = not is_tracer and not self.was_cut_short
            self._resolver, self.is_following = Resolver(), False
            self._quiet_calls.clear()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Stop following during work whose reads are known, unless a listener needs to see all the code."""
        is_paused = not on_return and sys.gettrace() == self._on_call
        if is_paused:
            sys.settrace(None)
        try:
            yield
        finally:
            if is_paused and sys.gettrace() is None:
                sys.settrace(self._on_call)

    @contextlib.contextmanager
    def repeated_call(self, identity: tuple[object, ...], position: int) -> Iterator[None]:
        """Pause during a call if its last few runs ran none of the user's code and read nothing new."""
        key, before = (position, *map(id, identity), id(self._open[-1])), self._progress()
        quiet, _ = self._quiet_calls.get(key, (0, None))
        with self.paused() if quiet >= QUIET_CALLS else contextlib.nullcontext():
            yield
        self._quiet_calls[key] = (quiet + 1 if self._progress() == before else 0), (identity, self._open[-1])

    def _progress(self) -> tuple[int, int]:
        return self._instructions, len(self._open[-1])

    def remember(self, function: object) -> None:
        """Keep a function, so that the values in its closure can be reached."""
        self._resolver.remember([function])

    def include(self, reads: Iterable[Read]) -> None:
        """Add reads to the innermost open trace, if there is one."""
        for found in self._open[-1:]:
            for read in reads:
                found.setdefault(read.route.key, read)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        """Handle a new frame: follow the user's code, note Keras's settings, and skip everything else."""
        file = frame.f_code.co_filename
        if file in _library_files:
            return None
        try:
            if file not in _keras_files:
                source = frame.f_globals.get("__file__", file) if GENERATED in file else file
                module = str(frame.f_globals.get("__name__"))
                if is_users(str(source), module):
                    return self._follow(frame)
                if not file.startswith("<"):  # Anyone's code may be called <string>.
                    (_keras_files if module.startswith(KERAS_MODULES) else _library_files).add(file)
            if file in _keras_files:
                self._note_settings(frame)
        except Exception:  # An error here would be raised in the traced code.
            pass
        return None

    def _note_settings(self, frame: FrameType) -> None:
        for owner, attribute in settings_read(frame):
            if setting_key(owner, attribute) not in self._open[-1]:
                self.include([setting_of(owner, attribute)])

    def _follow(self, frame: FrameType) -> Any:
        """Return the trace function that notes the reads of one of the user's frames."""
        code = read_code(frame.f_code, frame.f_code.co_filename)
        self._stored |= code.stored
        self._resolver.enter(frame.f_code)
        if frame.f_code.co_freevars and frame.f_back:
            # A library that calls a closure, such as a custom loss, has it in a variable or an attribute.
            scope = frame.f_back.f_locals
            self._resolver.remember([*scope.values(), *getattr(scope.get("self"), "__dict__", {}).values()])

        def on_instruction(frame: FrameType, event: str, argument: Any) -> Any:
            self._instructions += 1
            if self._instructions > MAX_INSTRUCTIONS:
                sys.settrace(None)
            elif event == "opcode":
                for chain in code.chains.get(frame.f_lasti, ()):
                    with contextlib.suppress(Exception):
                        found = self._resolver.resolve(frame, chain)
                        if found and found.route.key not in self._open[-1]:
                            self.include([Read(found.name, found.route, users_site(frame), found.value)])
            elif event == "return" and self._notifies_listeners:
                for listener in on_return:
                    with contextlib.suppress(Exception):
                        listener(frame)
            return on_instruction

        frame.f_trace = on_instruction  # From Python 3.13, asking for opcodes does nothing until this is set.
        frame.f_trace_lines, frame.f_trace_opcodes = False, True
        return on_instruction
