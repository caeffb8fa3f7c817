"""Compares the text that two runs printed or wrote, apart from what differs between any two runs."""

import itertools
import re
import time
from collections import Counter
from typing import NamedTuple

from tf_retracing.fix.trial import Trial
from tf_retracing.fix.verify.evidence import (
    NOISY,
    SELF_DIFFERENCE,
    Claim,
    Different,
    Evidence,
    combined,
    left_out,
    same,
)
from tf_retracing.fix.verify.values import TOLERANCES

_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_NOT_THE_PROGRAMS = re.compile(
    "|".join(
        [
            r"^\s*\d+/(\d+|Unknown) +(━|\[[=>.]+\]|- \d+[mu]?s\b|\d+s )",  # Keras's progress.
            r"\[[\d:]+(<[\d:?]+)?, +[\d.?]+ ?(\w+/s|s/\w+)",  # tqdm's.
            r"^[IWE]\d{4} \d\d:\d\d:[\d.]+ +\d+ [\w-]+\.(cc|h):\d+\]",  # TensorFlow's native logs.
            r"^[\d-]+ [\d:.]+: [IWE] [\w./-]+\.(cc|h):\d+\]",
            r"^(WARNING: All log messages before|To enable the following instructions)",
        ]
    )
)
# It quotes a line and its number, which an edit may change, and it is shown once for each such line.
_PYTHON_WARNING = re.compile(r"^\S.*:\d+: \w*Warning: .*\n(  .*\n)?", re.MULTILINE)
_MEMORY = re.compile(r"[\d,.]+ ?[kmg]i?b\b", re.IGNORECASE)
_NUMBER = r"[-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?"
_TOKEN = re.compile(rf"0x[\da-f]+|{_NUMBER}|[^\W\d]\w*|\S")
_PRECISE_DIGITS = 4  # With fewer, a change in the last one is more than rounding.
_SHOWN_CHARACTERS = 80


class Text(NamedTuple):
    content: str
    run: Trial


def compare_text(
    place: str, before: Text, after: Text, again: Text | None, claim: Claim, *, is_rounded: bool
) -> Evidence:
    """`is_rounded` is whether the calls' results differed by rounding, so that figures here may too."""
    old, new, twice = (_lines(each, claim) for each in (before, after, again or before))
    is_shuffled = old != twice and sorted(old) == sorted(twice)
    if is_shuffled or before.run.processes > 1 or before.run.is_concurrent:
        old, new, twice = (sorted(each, key=lambda line: (_form(line), line)) for each in (old, new, twice))
    if len(old) != len(twice):  # It may report every few seconds, so only one-off lines can be matched.
        forms = Counter(map(_form, old))
        steady = [line for line in old if forms[_form(line)] == 1 and line in twice]
        for line in steady:
            if not any(_matches(line, line, each, is_rounded) for each in new):
                return Different(f"{place} no longer has {_shown(line)}", is_side_effect=True)
        unsteady = left_out("lines that come a varying number of times", len(old) - len(steady))
        return combined([same("line", len(steady)), unsteady])
    for was, second, now in itertools.zip_longest(old, twice, new, fillvalue=""):
        if not (was and now and _matches(was, second, now, is_rounded)):
            return Different(f"{place} has {_shown(now)} in place of {_shown(was)}", len(new) < len(old))
    return same("line", len(old))


def _lines(text: Text, claim: Claim) -> list[str]:
    content = _own_time(text.run).sub("…", _PYTHON_WARNING.sub("", _COLOUR.sub("", text.content)))
    if claim.reports_memory:
        content = _MEMORY.sub("…", content)
    # A line that is redrawn counts as it was left.
    lines = (re.split(r"[\r\x08]", line.rstrip())[-1] for line in content.split("\n"))
    return [
        line
        for line in lines
        if line and not _NOT_THE_PROGRAMS.search(line)
        if not any(re.fullmatch(marker, line) for marker in claim.markers)
    ]


def _own_time(run: Trial) -> re.Pattern[str]:
    """Dates and times of day that fall within the run. Any other may be a result."""
    start, end = run.span
    moments = [
        convert(each)
        for each in [*range(int(start), int(end), 60), end]
        for convert in (time.localtime, time.gmtime)
    ]
    dates, minutes = (
        "|".join({time.strftime(form, each) for each in moments}) for form in ("%Y-%m-%d", "%H:%M")
    )
    return re.compile(rf"(?<![\d:])({dates}|({minutes})(:\d\d([.,]\d+)?)?)(?!\d)")


def _form(line: str) -> str:
    return re.sub(_NUMBER, "0", line)


def _matches(was: str, twice: str, now: str, is_rounded: bool) -> bool:
    if was == now:
        return True
    old, second, new = map(_TOKEN.findall, (was, twice, now))
    if len(old) != len(second) or (old != second and len(old) != len(new)):
        return _form(was) != _form(twice)  # Such as a temporary file's name.
    triples = zip(old, second, new, strict=False)
    return len(old) == len(new) and all(_is_alike(*triple, is_rounded) for triple in triples)


def _is_alike(was: str, twice: str, now: str, is_rounded: bool) -> bool:
    if was == now:
        return True
    if not all(re.fullmatch(_NUMBER, each) and re.search("[.e]", each) for each in (was, twice, now)):
        return was != twice
    size, drift = abs(float(was)), abs(float(was) - float(twice))
    if SELF_DIFFERENCE * drift > NOISY * size:  # Such as a duration.
        return True
    allowed = SELF_DIFFERENCE * drift
    if is_rounded:
        digits, _, exponent = was.partition("e")
        last_place = 10.0 ** (min(int(exponent or 0), 300) - len(digits.partition(".")[2]))
        is_precise = len(re.sub(r"\D", "", digits).lstrip("0")) >= _PRECISE_DIGITS
        allowed += TOLERANCES["float"] * size + (last_place if is_precise else 0)
    return abs(float(now) - float(was)) <= allowed


def _shown(line: str) -> str:
    return repr(line.strip()[:_SHOWN_CHARACTERS]) if line else "nothing"
