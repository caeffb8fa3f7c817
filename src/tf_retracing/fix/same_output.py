"""Compares what two runs printed, apart from what differs between any two runs."""

import itertools
import math
import re
from collections import Counter

from tf_retracing.fix.same_values import TOLERANCES
from tf_retracing.fix.trial import Trial

_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_PROGRESS_BAR = re.compile(r"[\r\x08█━]|^\s*\d+/\d+ (\[|- )|\d%\||\[[=#][=#>. -]{4,}\]")
_NUMBER = r"[-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?"
_FIGURE = r"\s*\d[\d,.]*(?:e[-+]?\d+)?"
_PASSING = re.compile(
    "|".join(
        [
            r"\d{4}-\d\d-\d\d|\d+:\d\d(:\d\d)?([.,]\d+)?",
            rf"{_FIGURE} ?([nuµm]?s|secs?|(milli)?seconds?|mins?|minutes?|[kmg]i?b)\b",
            rf"{_FIGURE} ?[a-z]* ?(/|per )s(ec|econd)?\b",
            rf"(\b|_)(time|elapsed|took|duration|eta|seconds|latency|throughput|pid)\b[\s:=]*{_FIGURE}",
            r"\b0x[\da-f]{6,}",
        ]
    ),
    re.IGNORECASE,
)
_TOKEN = re.compile(rf"{_NUMBER}|[^\W\d]\w*|\S")
_SHOWN_CHARACTERS = 80


def printed_difference(before: Trial, after: Trial, again: Trial | None = None) -> str | None:
    """`again` is a second run like `before`. Whatever differs between those two isn't compared."""
    is_unordered = before.processes > 1 or before.is_concurrent
    old, new, second = (_lines(trial.stdout, is_unordered) for trial in (before, after, again or before))
    if len(old) != len(second):  # It may report every few seconds, so only one-off lines can be matched.
        forms = Counter(map(_form, old))
        steady = [line for line in old if forms[_form(line)] == 1 and line in second]
        lost = [line for line in steady if not any(_matches(line, line, each) for each in new)]
        return f"it no longer printed {_shown(lost[0])}" if lost else None
    for was, twice, now in itertools.zip_longest(old, second, new, fillvalue=""):
        if not (was and now and _matches(was, twice, now)):
            return f"it printed {_shown(now)} in place of {_shown(was)}"
    return None


def _lines(output: str, is_unordered: bool) -> list[str]:
    lines = (line.rstrip() for line in _COLOUR.sub("", output).split("\n"))
    kept = [_PASSING.sub("…", line) for line in lines if line and not _PROGRESS_BAR.search(line)]
    return sorted(kept) if is_unordered else kept


def _form(line: str) -> str:
    return re.sub(_NUMBER, "0", line)


def _matches(was: str, twice: str, now: str) -> bool:
    old, second, new = map(_TOKEN.findall, (was, twice, now))
    if len(old) != len(second) or (old != second and len(old) != len(new)):
        return _form(was) != _form(twice)  # Such as a temporary file's name.
    return len(old) == len(new) and all(
        one != two or _is_close(one, other) for one, two, other in zip(old, second, new, strict=True)
    )


def _is_close(old: str, new: str) -> bool:
    are_decimals = all("." in each and re.fullmatch(_NUMBER, each) for each in (old, new))
    return old == new or (are_decimals and math.isclose(float(old), float(new), rel_tol=TOLERANCES["float"]))


def _shown(line: str) -> str:
    return repr(line.strip()[:_SHOWN_CHARACTERS]) if line else "nothing"
