"""Counts one process's calls, chooses which to look at, and logs them."""

import os
import pickle
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tf_retracing.recorder.outcomes.summaries import WHOLE, describe, describe_result
from tf_retracing.recording.calls import CUT_SUFFIX, LIBRARY, Call, Ended, Entry, Started, Value

# Of each function's calls, the first so many are looked at, and then ever fewer.
EVERY_RESULT = 4096
EVERY_SMALL_VARIABLE = 32
EVERY_LARGE_VARIABLE = 4


@dataclass
class OpenCall:
    function: str
    number: int
    site: tuple[str, int] | None
    batches: int = 0
    is_random: bool = False
    variables: dict[int, tuple[Any, Value]] = field(default_factory=dict)  # Each as it was before the call.


class Observer(threading.local):
    """Each thread has its own open call, and shares the log."""

    def __init__(self, log: "CallLog") -> None:
        self.log = log
        self.open: OpenCall | None = None

    def observe(self, function: str, run: Callable[[], Any], site: tuple[str, int] | None = None) -> Any:
        self.open = call = OpenCall(function, self.log.count(function), site)
        try:
            result = run()
        except Exception as error:  # The program may catch it.
            self._close(call, f"raised {type(error).__name__}")
            raise
        finally:
            self.open = None
        self._close(call, result)
        return result

    def graph_runs(self, call: OpenCall, variables: Iterable[Any]) -> None:
        if call.site or not _is_sampled(call.number, EVERY_SMALL_VARIABLE):
            return  # predict and evaluate change only their own counters and metrics.
        start = time.perf_counter()
        takes_large = _is_sampled(call.number, EVERY_LARGE_VARIABLE)
        for variable in variables:
            is_small = (variable.shape.num_elements() or 0) <= WHOLE
            is_bookkeeping = call.function == LIBRARY and _is_counter(variable)
            if (is_small or takes_large) and not is_bookkeeping and id(variable) not in call.variables:
                call.variables[id(variable)] = variable, describe(variable.name, variable)
        self.log.seconds += time.perf_counter() - start

    def _close(self, call: OpenCall, result: Any) -> None:
        if not _is_sampled(call.number, EVERY_RESULT):
            return
        start = time.perf_counter()
        changed, unchanged = [], []
        for variable, before in call.variables.values():
            if (after := describe(before.name, variable)).digest == before.digest:
                unchanged.append(after)
            else:
                changed.append(after)
                self.log.changed_variables[id(variable)] = variable
        structure, returned = describe_result(result)
        self.log.seconds += time.perf_counter() - start
        self.log.add(
            Call(
                function=call.function,
                number=call.number,
                thread=threading.get_ident(),
                structure=structure,
                returned=returned,
                changed=tuple(changed),
                unchanged=tuple(unchanged),
                is_random=call.is_random,
                batches=call.batches,
                site=call.site,
                observing_seconds=self.log.seconds,
            )
        )


class CallLog:
    def __init__(self, folder: Path, max_calls: int | None) -> None:
        self._folder, self._max_calls = folder, max_calls
        self.begin()
        self.add(Started(time.time()))

    def begin(self) -> None:
        """Also in a forked child, which counts for itself."""
        self.seconds = 0.0
        self.changed_variables: dict[int, Any] = {}
        self._path = self._folder / f"{os.getpid()}.calls"
        self._counts: Counter[str] = Counter()
        self._lock = threading.RLock()

    def count(self, function: str) -> int:
        """The number of the call that is about to be made. Past the limit, this waits to be stopped."""
        with self._lock:
            if self._counts.total() == self._max_calls:
                self.end()
                self._path.with_suffix(CUT_SUFFIX).touch()
                threading.Event().wait()
            self._counts[function] += 1
            return self._counts[function]

    def add(self, entry: Entry) -> None:
        start = time.perf_counter()
        with self._lock, self._path.open("ab") as file:
            pickle.dump(entry, file)
        self.seconds += time.perf_counter() - start

    def end(self) -> None:
        now = time.time()
        self.add(Ended(now, tuple(describe(each.name, each) for each in self.changed_variables.values())))


def _is_sampled(number: int, every: int) -> bool:
    """All up to `every`, which is a power of two, and then half as many for each doubling."""
    return number % (1 << ((number - 1) // every).bit_length()) == 0


def _is_counter(variable: Any) -> bool:
    """Keras counts steps and averages losses in scalars, which each compile() and fit() starts again."""
    return not variable.trainable and variable.shape.rank == 0
