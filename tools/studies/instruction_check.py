"""Measures how often a comparison of instructions is right about edits whose effect is known."""

import statistics
import sys
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

from tf_retracing.bench.compare.judge import compare_case
from tf_retracing.bench.compare.overview import case_verdicts
from tf_retracing.bench.compare.policy import Policy
from tf_retracing.bench.measure.instructions import count_instructions, require_valgrind
from tf_retracing.bench.measure.sampling import SamplerEntry
from tf_retracing.bench.measure.side import Side, SideSetup
from tf_retracing.bench.metrics import INSTRUCTIONS, Metric
from tf_retracing.bench.results import CaseResult
from tf_retracing.errors import UsageError
from tools.figures import write_figures
from tools.paths import INSTRUCTION_CHECK
from tools.studies.load import beside_busy_processes
from tools.studies.team_project import COMMENT, LOG_LINE, SIZE, YARDSTICK_HASHES, KnownEdit, write_project

UNEDITED = KnownEdit("")
EDITS = (KnownEdit("2% more native work", native_work=0.02, threshold=1), COMMENT, LOG_LINE)


def check_instructions(trials: int, busy: int) -> None:
    """Count each edit `trials` times, and store its verdicts.

    Each trial starts a new Valgrind, and is compared with the unedited code of the trial before it.
    """
    require_valgrind()
    with tempfile.TemporaryDirectory() as folder, beside_busy_processes(busy) as load:
        projects = {edit: Path(folder, str(number)) for number, edit in enumerate((UNEDITED, *EDITS))}
        for project in projects.values():
            project.mkdir()
            write_project(project, UNEDITED)
        base = projects[UNEDITED]
        first, yardstick = _count(
            [(base / "serving.py", "as_shipped"), (base / "calibration.py", "yardstick")]
        )
        for edit, project in projects.items():
            write_project(project, edit, hashes=YARDSTICK_HASHES * _cold(first) / _cold(yardstick))
        runs = [{UNEDITED: first}]
        for trial in range(trials):
            print(f"Trial {trial + 1} of {trials}", file=sys.stderr)
            results = _count([(project / "serving.py", "as_shipped") for project in projects.values()])
            runs.append(dict(zip(projects, results, strict=True)))
        outcomes = [
            _outcome(edit, [(old[UNEDITED], new[edit]) for old, new in pairwise(runs)]) for edit in EDITS
        ]
        write_figures(INSTRUCTION_CHECK, {"edits": outcomes, **load.described(), "runtime": first.runtime})


def _count(subjects: list[tuple[Path, str]]) -> list[CaseResult]:
    """Count some variants, each given with its case's file, in one new Valgrind."""
    with Side(SideSetup()) as side:
        entries = [SamplerEntry(side, str(path), variant, SIZE) for path, variant in subjects]
        sampler, runtime = count_instructions(entries), side.describe()
    if sampler.dropped:
        raise UsageError(f"A variant wasn't counted: {next(iter(sampler.dropped.values()))}")
    cells = (sampler.cells(entry, INSTRUCTIONS) for entry in entries)
    return [
        CaseResult(
            "serving", SIZE, "", runtime, cells={("only", metric): cell for metric, cell in own.items()}
        )
        for own in cells
    ]


def _cold(result: CaseResult) -> float:
    return result.cell("only", Metric.INSTRUCTIONS).value or 0


def _outcome(edit: KnownEdit, pairs: list[tuple[CaseResult, CaseResult]]) -> dict[str, Any]:
    policy = Policy(edit.threshold / 100)
    cases = (case_verdicts(list(compare_case(old, new, policy, rows=1)))[0] for old, new in pairs)
    return {
        "label": edit.label,
        "threshold": edit.threshold,
        "verdicts": dict(Counter(case.verdict for case in cases)),
        "cold_ratio": round(statistics.median(_cold(new) / _cold(old) for old, new in pairs), 4),
    }
