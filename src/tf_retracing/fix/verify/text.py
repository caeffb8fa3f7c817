"""Compares the text that two runs printed or wrote, apart from what differs between any two runs."""

import itertools
import re
import time
from collections import Counter
from collections.abc import Sequence

from tf_retracing.fix.trial import Trial
from tf_retracing.fix.verify.evidence import (
    NOISY,
    SELF_DIFFERENCE,
    Different,
    Evidence,
    Runs,
    TrialCriteria,
    combined,
    left_out,
    same,
)
from tf_retracing.fix.verify.values import TOLERANCES

_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_NOT_THE_PROGRAMS = re.compile(
    "|".join(
        [
            r"^\s*\d+/(\d+|Unknown) +(━|\[[=>.]+\]|- \d+[mu]?s\b|\d+s )",  # Keras's progress bar.
            r"\[[\d:]+(<[\d:?]+)?, +[\d.?]+ ?(\w+/s|s/\w+)",  # tqdm's progress bar.
            r"^[IWE]\d{4} \d\d:\d\d:[\d.]+ +\d+ [\w-]+\.(cc|h):\d+\]",  # TensorFlow's native logs.
            r"^[\d-]+ [\d:.]+: [IWE] [\w./-]+\.(cc|h):\d+\]",
            r"^(WARNING: All log messages before|To enable the following instructions)",
        ]
    )
)
# A warning quotes a line and its number, which an edit may change, and is shown once for each such line.
_PYTHON_WARNING = re.compile(r"^\S.*:\d+: \w*Warning: .*\n(  .*\n)?", re.MULTILINE)
_MEMORY = re.compile(r"[\d,.]+ ?[kmg]i?b\b", re.IGNORECASE)
_NUMBER = r"[-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?"
_TOKEN = re.compile(rf"0x[\da-f]+|{_NUMBER}|[^\W\d]\w*|\S")
_PRECISE_DIGITS = 4  # With fewer digits, a change in the last one is more than rounding.
_SHOWN_CHARACTERS = 80


def compare_text(
    place: str, texts: Sequence[str], runs: Runs, criteria: TrialCriteria, is_rounded: bool
) -> Evidence:
    """Compare one stream or file, line by line. `texts` has its content in each of `runs.all_three`.

    `is_rounded` is whether the calls' results differed by rounding, so that printed numbers may differ too.
    """
    old, new, control = (_lines(text, run, criteria) for text, run in zip(texts, runs.all_three, strict=True))
    is_shuffled = old != control and sorted(old) == sorted(control)
    if is_shuffled or runs.before.processes > 1 or runs.before.is_concurrent:
        for lines in (old, new, control):
            lines.sort(key=lambda line: (_form(line), line))
    if len(old) != len(control):
        # The program may print every few seconds, so only the lines that come once can be matched.
        forms = Counter(map(_form, old))
        steady = [line for line in old if forms[_form(line)] == 1 and line in control]
        for line in steady:
            if not any(_lines_agree(line, line, new_line, is_rounded) for new_line in new):
                return Different(f"{place} no longer has {_shown(line)}", is_side_effect=True)
        unsteady = left_out("lines that come a varying number of times", len(old) - len(steady))
        return combined([same("line", len(steady)), unsteady])
    for was, in_control, now in itertools.zip_longest(old, control, new, fillvalue=""):
        if not (was and now and _lines_agree(was, in_control, now, is_rounded)):
            return Different(f"{place} has {_shown(now)} in place of {_shown(was)}", len(new) < len(old))
    return same("line", len(old))


def _lines(text: str, run: Trial, criteria: TrialCriteria) -> list[str]:
    """Return the lines to compare, without logs, progress bars, clock times and announcements of traces."""
    content = _PYTHON_WARNING.sub("", _COLOUR.sub("", text))
    if criteria.reports_memory:
        content = _MEMORY.sub("…", content)
    # Of a line that is redrawn, only the last version counts.
    lines = (re.split(r"[\r\x08]", line.rstrip())[-1] for line in content.split("\n"))
    own_time = _own_time(run)
    return [
        own_time.sub("…", line)  # This comes last, since a log line is recognised by its time.
        for line in lines
        if line and not _NOT_THE_PROGRAMS.search(line)
        if not any(re.fullmatch(marker, line) for marker in criteria.markers)
    ]


def _own_time(run: Trial) -> re.Pattern[str]:
    """Return a pattern for the dates and times of day within a run. Any other time may be a result."""
    start, end = run.span
    seconds = [*range(int(start), int(end), 60), end]
    moments = [convert(second) for second in seconds for convert in (time.localtime, time.gmtime)]
    dates = "|".join({time.strftime("%Y-%m-%d", moment) for moment in moments})
    minutes = "|".join({time.strftime("%H:%M", moment) for moment in moments})
    return re.compile(rf"(?<![\d:])({dates}|({minutes})(:\d\d([.,]\d+)?)?)(?!\d)")


def _form(line: str) -> str:
    """Return a line with every number replaced by 0."""
    return re.sub(_NUMBER, "0", line)


def _lines_agree(was: str, in_control: str, now: str, is_rounded: bool) -> bool:
    """Return whether the edited run's line matches the baseline's, wherever the control run's line does."""
    if was == now:
        return True
    old, control, new = map(_TOKEN.findall, (was, in_control, now))
    if len(old) != len(control) or (old != control and len(old) != len(new)):
        return _form(was) != _form(in_control)  # The words vary anyway, as a temporary file's name does.
    triples = zip(old, control, new, strict=False)
    return len(old) == len(new) and all(_tokens_agree(*triple, is_rounded) for triple in triples)


def _tokens_agree(was: str, in_control: str, now: str, is_rounded: bool) -> bool:
    """Return whether one word or number of the edited run is as near the baseline's as noise allows."""
    if was == now:
        return True
    if not all(re.fullmatch(_NUMBER, token) and re.search("[.e]", token) for token in (was, in_control, now)):
        return was != in_control
    size, drift = abs(float(was)), abs(float(was) - float(in_control))
    if SELF_DIFFERENCE * drift > NOISY * size:  # The number varies widely anyway, as a duration does.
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
