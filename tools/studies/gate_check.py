"""Measures how often the regression gate, `run --compare-to`, is right about edits whose effect is known."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf_retracing.bench.commits import git
from tf_retracing.bench.measure.sampling import Sampler, SamplerEntry
from tf_retracing.bench.measure.side import Side, SideSetup
from tf_retracing.bench.metrics import Metric
from tf_retracing.errors import UsageError
from tools.figures import read_figures, write_figures
from tools.paths import DOCS, GATE_CHECK
from tools.processes import IDENTITY
from tools.studies.load import beside_busy_processes

# The edits change this source, which wraps the docs' example. Work is added in `start`, which only the cold
# pass runs. In a steady pass, which is much shorter, the same work would be a far larger share of the time.
_FRONT = """import hashlib, logging, time
from ranking import best_film

def start():
    hashlib.pbkdf2_hmac("sha256", b"", b"", {hashes})
    time.sleep({pause})

def recommend(history):
    {line}
    return best_film(history).numpy()
"""
_CASE = """import numpy as np
import front
from tf_retracing.case import Case

case = Case(default_size=20, inputs=lambda size: [np.arange(1, n + 2) for n in range(size)])

@case.variant()
def as_shipped(histories):
    front.start()
    return lambda: [front.recommend(history) for history in histories]

@case.variant()
def yardstick(histories):
    return lambda: front.hashlib.pbkdf2_hmac("sha256", b"", b"", 200_000)
"""
_YARDSTICK_HASHES = 200_000
_CALIBRATION_ROUNDS = 30


@dataclass(frozen=True)
class KnownEdit:
    """A change to the project whose effect on time is known, and the threshold in percent to judge it by."""

    label: str
    native_work: float = 0  # This and `sleep` are shares of the cold time.
    sleep: float = 0
    line: str = "pass"
    threshold: int = 5


EDITS = {
    "native": KnownEdit("10% more native work", native_work=0.1),
    "comment": KnownEdit("A comment", line="pass  # A comment."),
    "log": KnownEdit("A debug log line in each call", line='logging.getLogger("front").debug("%s", history)'),
    "sleep": KnownEdit("A sleep of 10%", sleep=0.1),
    "small": KnownEdit("5% more native work", native_work=0.05, threshold=1),
    "fine": KnownEdit("3% more native work", native_work=0.03, threshold=1),
    "fine-comment": KnownEdit("A comment", line="pass  # A comment.", threshold=1),
}


def check_gate(edits: Sequence[str], trials: int, rounds: int, busy: int) -> None:
    """Run the gate `trials` times after each edit, and store its verdicts.

    Other edits keep their stored figures, so the edits can be measured in separate runs.
    """
    with tempfile.TemporaryDirectory() as folder, beside_busy_processes(busy) as load:
        project = Path(folder)
        _write(project, KnownEdit(""), seconds=0, hashes=0)
        seconds, hashes, runtime = _calibrate(project)
        for command in (
            ["init", "-q"],
            ["add", "."],
            [*IDENTITY, "commit", "-q", "--no-gpg-sign", "-m", "Start"],
        ):
            git(*command, folder=project)
        for name in edits:
            _write(project, EDITS[name], seconds, hashes)
            outcome = _trials(project, name, trials, rounds)
            earlier = read_figures(GATE_CHECK).get("edits", {})
            figures = {**earlier, name: {**outcome, **load.described()}}
            ordered = {edit: figures[edit] for edit in EDITS if edit in figures}
            write_figures(GATE_CHECK, {"edits": ordered, "runtime": runtime})


def _write(project: Path, edit: KnownEdit, seconds: float, hashes: float) -> None:
    """Write the project with an edit.

    `seconds` is the unedited project's cold time. `hashes` is how many iterations of the hash take that long.
    """
    front = _FRONT.format(
        hashes=1 + round(edit.native_work * hashes), pause=edit.sleep * seconds, line=edit.line
    )
    (project / "front.py").write_text(front)
    (project / "ranking.py").write_bytes((DOCS / "examples/team/ranking.py").read_bytes())
    (project / "calibration.py").write_text(_CASE)
    (project / "serving.py").write_text(_CASE.rpartition("\n@case.variant()")[0])


def _calibrate(project: Path) -> tuple[float, float, dict[str, str]]:
    """Return the project's cold time, the number of hash iterations that take as long, and the runtime."""
    with Side(SideSetup()) as side:
        entries = [
            SamplerEntry(side, str(project / "calibration.py"), name, 20)
            for name in ("as_shipped", "yardstick")
        ]
        sampler = Sampler()
        sampler.time(entries, _CALIBRATION_ROUNDS, steady=False)
        job, yardstick = (sampler.cells(entry)[Metric.COLD].samples for entry in entries)
        share = statistics.median(own / other for own, other in zip(job, yardstick, strict=True))
        return statistics.median(job), share * _YARDSTICK_HASHES, side.describe()


def _trials(project: Path, name: str, trials: int, rounds: int) -> dict[str, Any]:
    edit = EDITS[name]
    options = [f"--threshold={edit.threshold}", f"--samples={rounds}", "--json"]
    command = [sys.executable, "-m", "tf_retracing", "run", "serving.py", "--compare-to=HEAD", *options]
    verdicts: Counter[str] = Counter()
    ratios, seconds = [], []
    for trial in range(trials):
        started = time.monotonic()
        done = subprocess.run(command, cwd=project, capture_output=True, text=True)
        seconds.append(time.monotonic() - started)
        # Stop at a crash, whose verdict of regression would look as if the gate had caught the edit.
        if not done.stdout or " failed in " in done.stderr:
            raise UsageError(done.stderr)
        document = json.loads(done.stdout)
        verdicts[document["cases"][0]["verdict"]] += 1
        ratios += [row["ratio"]["estimate"] for row in document["changes"] if row["metric"] == Metric.COLD]
        print(f"{name}, trial {trial + 1} of {trials}: {document['summary']}", file=sys.stderr)
    return {
        "label": edit.label,
        "threshold": edit.threshold,
        "verdicts": dict(verdicts),
        "cold_ratio": round(statistics.median(ratios), 3),
        "median_seconds": round(statistics.median(seconds)),
        "longest_seconds": round(max(seconds)),
    }
