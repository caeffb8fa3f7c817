"""Follows the user's code, instruction by instruction, while TensorFlow traces it."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

from tf_retracing.recorder.callers import GENERATED, KERAS_MODULES, is_users, users_site
from tf_retracing.recorder.captures.bytecode import read_code
from tf_retracing.recorder.captures.keras_settings import setting_key, setting_of, settings_read
from tf_retracing.recorder.captures.reads import Read, Reads, Setting
from tf_retracing.recorder.captures.resolver import Resolver

MAX_INSTRUCTIONS = 50_000  # Of the user's own, in one trace. Past that, the rest of it runs at full speed.
MAX_READS = 200  # For one graph, since each is checked on every call.
QUIET_CALLS = 8  # A loop's call into a library is followed until it has shown nothing new this often.
_library_files: set[str] = set()  # Other than Keras's.
_keras_files: set[str] = set()
on_return: list[Callable[[FrameType], None]] = []  # Each is shown the frames that were followed, as they end.


class ReadWatch:
    """The reads of the traces that are open in one thread."""

    def __init__(self, *, tells_listeners: bool = True) -> None:
        self._tells_listeners = tells_listeners
        self._open: list[dict[object, Read]] = []
        self._resolver = Resolver()
        self._stored: set[str] = set()
        self._instructions = 0
        self._quiet_calls: dict[object, tuple[int, object]] = {}  # Each count, with what its key refers to.
        self.is_following = False
        self.was_displaced = False  # Whether it lost its place as the tracer, the last time that it followed.

    @property
    def was_cut_short(self) -> bool:
        return self._instructions > MAX_INSTRUCTIONS

    @contextlib.contextmanager
    def collecting(self) -> Iterator[Reads]:
        """Surround a trace. The list gets its reads, less the values that it changed or assigns itself."""
        reads = Reads()
        self._open.append({})
        try:
            yield reads
        finally:
            found = self._open.pop().values()
            if found:
                unassigned = [read for read in found if read.name.rpartition(".")[2] not in self._stored]
                steady = [read for read in unassigned if read.change() is None]
                reads += [read for read in steady if not isinstance(read, Setting)][:MAX_READS]
                reads.settings = {read.route.key: read for read in steady if isinstance(read, Setting)}
            if not self._open:
                self._stored.clear()

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        self._instructions, self.is_following = 0, True
        sys._getframe().f_trace_opcodes = True  # Python 3.12 reports none unless some frame asked first.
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
        """Pause for work whose reads are known. Listeners must see all the code, so they prevent it."""
        is_paused = not on_return and sys.gettrace() == self._on_call
        if is_paused:
            sys.settrace(None)
        try:
            yield
        finally:
            if is_paused and sys.gettrace() is None:
                sys.settrace(self._on_call)

    @contextlib.contextmanager
    def repeated_call(self, parties: tuple[object, ...], position: int) -> Iterator[None]:
        """Surround a call, and pause if its last few runs ran no code of the user's and read nothing new."""
        key, before = (position, *map(id, parties), id(self._open[-1])), self._progress()
        quiet, _ = self._quiet_calls.get(key, (0, None))
        with self.paused() if quiet >= QUIET_CALLS else contextlib.nullcontext():
            yield
        self._quiet_calls[key] = (quiet + 1 if self._progress() == before else 0), (parties, self._open[-1])

    def _progress(self) -> tuple[int, int]:
        return self._instructions, len(self._open[-1])

    def meet(self, function: object) -> None:
        self._resolver.meet([function])

    def include(self, reads: Iterable[Read]) -> None:
        """Add reads to the innermost open trace, if there is one."""
        for found in self._open[-1:]:
            for read in reads:
                found.setdefault(read.route.key, read)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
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
        except Exception:  # It would be raised in the traced code.
            pass
        return None

    def _note_settings(self, frame: FrameType) -> None:
        for owner, attribute in settings_read(frame):
            if setting_key(owner, attribute) not in self._open[-1]:
                self.include([setting_of(owner, attribute)])

    def _follow(self, frame: FrameType) -> Any:
        code = read_code(frame.f_code, frame.f_code.co_filename)
        self._stored |= code.stored
        self._resolver.enter(frame.f_code)
        if frame.f_code.co_freevars and frame.f_back:
            # A library that calls a closure, such as a custom loss, has it in a variable or an attribute.
            scope = frame.f_back.f_locals
            self._resolver.meet([*scope.values(), *getattr(scope.get("self"), "__dict__", {}).values()])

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
            elif event == "return" and self._tells_listeners:
                for listener in on_return:
                    with contextlib.suppress(Exception):
                        listener(frame)
            return on_instruction

        frame.f_trace = on_instruction  # From Python 3.13, asking for opcodes does nothing until this is set.
        frame.f_trace_lines, frame.f_trace_opcodes = False, True
        return on_instruction
