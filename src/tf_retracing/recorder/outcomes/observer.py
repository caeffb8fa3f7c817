"""Chooses which of a thread's calls to look at, and logs what they returned and changed."""

import threading
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from tf_retracing.recorder.outcomes.call_log import CallLog
from tf_retracing.recorder.outcomes.summaries import SMALL, whole
from tf_retracing.recorder.weak_table import WeakTable
from tf_retracing.recording.calls import LIBRARY, Call, Value

# For each function, this many first calls are all examined. Later calls are sampled ever more rarely.
EVERY_RESULT = 4096
EVERY_SMALL_VARIABLE = 32
EVERY_LARGE_VARIABLE = 4


@dataclass
class OpenCall:
    """An observed call that hasn't returned yet."""

    function: str
    number: int
    reads_variables: bool
    draws_noise: bool = False
    is_random: bool = False
    # Each variable that the call uses, with its value before the call, keyed by its id.
    variables: dict[int, tuple[Any, Value]] = field(default_factory=dict)


class VariableNames:
    """Gives each variable a unique name. Those with the same name and shape are numbered as created."""

    def __init__(self) -> None:
        self._names: WeakTable[str] = WeakTable()
        self._namesakes: Counter[str] = Counter()

    def of(self, variable: Any) -> str:
        """Return a variable's unique name."""
        if known := self._names.get(variable):
            return known
        name = f"{variable.name.removesuffix(':0')} {variable.shape}"
        self._namesakes[name] += 1
        number = self._namesakes[name]
        return self._names.put(variable, name if number == 1 else f"{name}, number {number} of that name")


class Observer(threading.local):
    """Logs outermost calls. Each thread has its own open call, and all threads share the log."""

    def __init__(self, log: CallLog, names: VariableNames) -> None:
        self.log, self._names = log, names
        self.open: OpenCall | None = None

    def observe(self, function: str, run: Callable[[], Any], *, reads_variables: bool = True) -> Any:
        """Call `run`, log what it returned or raised and what it changed, and return its result."""
        self.open = call = OpenCall(function, self.log.count(function), reads_variables)
        try:
            result = run()
        except Exception as error:  # The program may catch the error and go on, so the call is logged.
            self._close(call, f"raised {type(error).__name__}")
            raise
        finally:
            self.open = None
        self._close(call, result)
        return result

    def graph_runs(self, call: OpenCall, variables: Iterable[Any]) -> None:
        """Save the values of a graph's variables before it runs, if this call is sampled."""
        if not (call.reads_variables and is_sampled(call.number, EVERY_SMALL_VARIABLE)):
            return
        takes_large = is_sampled(call.number, EVERY_LARGE_VARIABLE)
        with self.log.untimed():
            for variable in variables:
                is_small = (variable.shape.num_elements() or 0) <= SMALL
                is_bookkeeping = call.function == LIBRARY and _is_counter(variable)
                if (is_small or takes_large) and not is_bookkeeping and id(variable) not in call.variables:
                    call.variables[id(variable)] = variable, whole(self._names.of(variable), variable)

    def _close(self, call: OpenCall, result: Any) -> None:
        if not is_sampled(call.number, EVERY_RESULT):
            return
        clock, steps = self.log.clock(), []
        with self.log.untimed():
            for variable, before in call.variables.values():
                if (after := whole(before.name, variable)).digest != before.digest:
                    steps.append(self.log.summariser.step(before, after))
                    self.log.changed_variables[before.name] = variable
            structure, returned = self.log.summariser.result(result)
            self.log.add(
                Call(
                    function=call.function,
                    number=call.number,
                    thread=threading.get_ident(),
                    structure=structure,
                    returned=returned,
                    steps=tuple(steps),
                    draws_noise=call.draws_noise,
                    is_random=call.is_random,
                    clock=clock,
                )
            )


def is_sampled(number: int, every: int) -> bool:
    """Return whether to examine a call: always up to `every`, then with a chance of `every` in `number`.

    The choice is made by a hash, so that it can't fall in step with a cycle in the program.
    """
    return number <= every or zlib.crc32(b"%d" % (number * number)) % number < every


def _is_counter(variable: Any) -> bool:
    """Return whether a variable looks like a Keras step count or running loss.

    Each compile() and fit() resets those scalars.
    """
    return variable.shape.rank == 0 and (not variable.trainable or variable.dtype.is_integer)
