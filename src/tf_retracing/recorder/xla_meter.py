"""Read the count and the duration of XLA compilations that TensorFlow's C++ runtime keeps.

XLA compiles below Python, on shapes that Python may never see: Keras reads its batches inside the graph.
The runtime counts each compilation in two cells that have no Python accessor, but it exports the function
that increments them. So call that function, and see which cells move. The search only reads, and does so
through /proc/self/mem, where a wrong address is an error and not a crash.
"""

import bisect
import ctypes
import functools
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SWITCH = "TF_RETRACING_XLA_COUNTERS"
_INCREMENT_SYMBOLS = (
    "_ZN10tensorflow7metrics24UpdateXlaCompilationTimeEmm",
    "_ZN10tensorflow7metrics24UpdateXlaCompilationTimeEm",
    "_ZN3tsl7metrics24UpdateXlaCompilationTimeEm",
)
_WORD = 8
_PROBE_MICROSECONDS = 7919
# Each round has its own length, so a cell that moves for another reason can't keep in step.
_PROBE_ROUNDS = (3, 11, 5)
# Another thread that compiles during a search spoils it.
_ATTEMPTS = 3


@dataclass(frozen=True)
class XlaMeter:
    """Live views of the runtime's totals. Only the difference between two readings is meaningful."""

    compiles: ctypes.c_int64
    microseconds: ctypes.c_int64


@dataclass(frozen=True)
class _Region:
    start: int
    end: int
    writable: bool
    path: str


def find_xla_meter() -> XlaMeter | None:
    """Return the meter of the imported TensorFlow, or None if it is switched off or can't be found."""
    if sys.platform != "linux" or os.environ.get(SWITCH) == "0":
        return None
    return _find_once()


@functools.cache
def _find_once() -> XlaMeter | None:
    try:
        for _ in range(_ATTEMPTS):
            if meter := _search():
                return meter
    except OSError:
        pass
    return None


def _search() -> XlaMeter | None:
    """Call the increment function, and find the one count and the one duration that move with it."""
    library = next((region.path for region in _regions() if "/libtensorflow_framework." in region.path), None)
    increment = _increment_function(library) if library else None
    if library is None or increment is None:
        return None
    increment()  # The first call creates the cells.
    with Path("/proc/self/mem").open("rb", buffering=0) as file:
        memory = file.fileno()
        counts = durations = _static_pointers(memory, library)
        for calls in _PROBE_ROUNDS:
            before = _read_words(memory, counts | durations)
            for _ in range(calls):
                increment()
            growth = {cell: value - before[cell] for cell, value in _read_words(memory, set(before)).items()}
            counts = {cell for cell in counts if growth.get(cell) == calls}
            durations = {cell for cell in durations if growth.get(cell) == calls * _PROBE_MICROSECONDS}
    if len(counts) != 1 or len(durations) != 1:
        return None
    return XlaMeter(ctypes.c_int64.from_address(counts.pop()), ctypes.c_int64.from_address(durations.pop()))


def _increment_function(library: str) -> Callable[[], object] | None:
    # PyDLL keeps the interpreter lock, so that other Python threads stay still meanwhile.
    handle = ctypes.PyDLL(library)
    for symbol in _INCREMENT_SYMBOLS:
        if function := getattr(handle, symbol, None):
            function.restype = None
            return functools.partial(function, ctypes.c_uint64(_PROBE_MICROSECONDS), ctypes.c_uint64(0))
    return None


def _regions() -> list[_Region]:
    maps = os.fsdecode(Path("/proc/self/maps").read_bytes())
    rows = re.findall(r"^(\w+)-(\w+) .(.).. \S+ \S+ \S+ *(.*)$", maps, re.MULTILINE)
    return [_Region(int(start, 16), int(end, 16), write == "w", path) for start, end, write, path in rows]


def _static_pointers(memory: int, library: str) -> set[int]:
    """Return the heap addresses that the library's static variables hold."""
    regions = _regions()
    last = max(index for index, region in enumerate(regions) if region.path == library)
    # Zero-initialised statics start in the library's last region and run on into the unnamed one after it.
    statics = [region for region in regions[last : last + 2] if region.writable]
    heaps = [region for region in regions if region.writable and not region.path.startswith("/")]
    bounds = [bound for region in heaps for bound in (region.start, region.end)]
    words: set[int] = set()
    for region in statics:
        # The kernel may have merged that unnamed region with a large unrelated one.
        size = min(region.end - region.start, 8 << 20)
        words.update(memoryview(os.pread(memory, size, region.start)).cast("Q"))
    return {word for word in words if word % _WORD == 0 and bisect.bisect(bounds, word) % 2}


def _read_words(memory: int, addresses: set[int]) -> dict[int, int]:
    words = {}
    for address in addresses:
        try:
            words[address] = int.from_bytes(os.pread(memory, _WORD, address), sys.byteorder)
        except OSError:
            continue
    return words
