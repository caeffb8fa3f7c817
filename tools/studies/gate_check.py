"""Measures how often the regression gate, `run --compare-to`, is right about edits whose effect is known."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tf_retracing.bench.commits import git
from tf_retracing.bench.measure.sampling import Sampler, SamplerEntry
from tf_retracing.bench.measure.side import Side, SideSetup
from tf_retracing.bench.metrics import Metric
from tf_retracing.errors import UsageError
from tools.figures import read_figures, write_figures
from tools.paths import GATE_CHECK
from tools.processes import IDENTITY
from tools.studies.load import beside_busy_processes
from tools.studies.pipelines import PIPELINE_EDITS, PipelineEdit, write_pipelines
from tools.studies.team_project import COMMENT, LOG_LINE, SIZE, YARDSTICK_HASHES, KnownEdit, write_project

_CALIBRATION_ROUNDS = 30


EDITS: dict[str, KnownEdit | PipelineEdit] = {
    "native": KnownEdit("10% more native work", native_work=0.1),
    "comment": COMMENT,
    "log": LOG_LINE,
    "sleep": KnownEdit("A sleep of 10%", sleep=0.1),
    "small": KnownEdit("5% more native work", native_work=0.05, threshold=1),
    "fine": KnownEdit("3% more native work", native_work=0.03, threshold=1),
    "fine-comment": KnownEdit("A comment", line="pass  # A comment.", threshold=1),
    **PIPELINE_EDITS,
}


def check_gate(edits: Sequence[str], trials: int, rounds: int, busy: int) -> None:
    """Run the gate `trials` times after each edit, and store its verdicts.

    Other edits keep their stored figures, so the edits can be measured in separate runs.
    """
    with tempfile.TemporaryDirectory() as folder, beside_busy_processes(busy) as load:
        project = Path(folder)
        write_project(project, KnownEdit(""))
        write_pipelines(project)
        seconds, hashes, runtime = _calibrate(project)
        for command in (
            ["init", "-q"],
            ["add", "."],
            [*IDENTITY, "commit", "-q", "--no-gpg-sign", "-m", "Start"],
        ):
            git(*command, folder=project)
        for name in edits:
            git("checkout", "-q", ".", folder=project)
            if isinstance(edit := EDITS[name], PipelineEdit):
                edit.apply(project)
            else:
                write_project(project, edit, seconds, hashes)
            outcome = _trials(project, name, trials, rounds)
            earlier = read_figures(GATE_CHECK).get("edits", {})
            figures = {**earlier, name: {**outcome, **load.described()}}
            ordered = {edit: figures[edit] for edit in EDITS if edit in figures}
            write_figures(GATE_CHECK, {"edits": ordered, "runtime": runtime})


def _calibrate(project: Path) -> tuple[float, float, dict[str, str]]:
    """Return the project's cold time, the number of hash iterations that take as long, and the runtime."""
    with Side(SideSetup()) as side:
        entries = [
            SamplerEntry(side, str(project / "calibration.py"), name, SIZE)
            for name in ("as_shipped", "yardstick")
        ]
        sampler = Sampler()
        sampler.time(entries, _CALIBRATION_ROUNDS, steady=False)
        job, yardstick = (sampler.cells(entry)[Metric.COLD].samples for entry in entries)
        share = statistics.median(own / other for own, other in zip(job, yardstick, strict=True))
        return statistics.median(job), share * YARDSTICK_HASHES, side.describe()


def _trials(project: Path, name: str, trials: int, rounds: int) -> dict[str, Any]:
    edit = EDITS[name]
    options = [f"--threshold={edit.threshold}", f"--samples={rounds}", "--json"]
    command = [sys.executable, "-m", "tf_retracing", "run", edit.case_file, "--compare-to=HEAD", *options]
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
