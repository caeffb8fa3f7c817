"""Drives asv over TensorFlow versions and commits, in interleaved rounds that can be resumed."""

import hashlib
import json
import os
import re
import sys
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tf_retracing.catalog import CaseInfo
from tf_retracing.errors import UsageError
from tf_retracing.files import write_atomically
from tf_retracing.results import COUNTS, SAMPLED, load_results
from tf_retracing.suite.machine import register_machine
from tf_retracing.suite.processes import run_to_end
from tf_retracing.suite.versions import Version, find_python

WORK = Path(".asv")
SWEEPS = {"none": "", "only": "(_sweep|_full_sweep)", "short": "(_sweep)?", "full": "(_sweep|_full_sweep)?"}


@dataclass(frozen=True)
class Side:
    """A commit on a TensorFlow version. With no version: the working tree in this environment."""

    commit: str
    version: Version | None
    only: str = ""  # A pattern for asv, in place of the plan's selection.

    def __str__(self) -> str:
        return (
            f"TensorFlow {self.version.tensorflow} at {self.commit[:8]}"
            if self.version
            else "the working tree"
        )


@dataclass(frozen=True)
class Plan:
    sides: list[Side]
    cases: list[CaseInfo]
    rounds: int
    sweep: str
    results: Path
    overhead: bool = False  # Whether to measure the recorder as well.
    metrics: tuple[str, ...] = COUNTS + SAMPLED

    def steps(self) -> Iterator[tuple[int, Side]]:
        """Every other round runs backwards, so that a steady drift favours no side."""
        for round_number in range(1, self.rounds + 1):
            for side in self.sides if round_number % 2 else reversed(self.sides):
                yield round_number, side

    def selection(self, round_number: int) -> str:
        """The benchmarks of a round. Counts are exact, so the first round is enough for them."""
        cases = "|".join(case.name for case in self.cases)
        metrics = "|".join(metric for metric in self.metrics if round_number == 1 or metric in SAMPLED)
        overhead = r"|^overhead\." * (self.overhead and round_number == 1)
        return rf"^cases\.({cases}){SWEEPS[self.sweep]}\.track_({metrics}){overhead}"


class Journal:
    """The finished steps of a plan, kept until it completes so that the same command resumes it."""

    def __init__(self, plan: Plan) -> None:
        identity = hashlib.sha256(repr(plan).encode()).hexdigest()[:12]
        # Beside the results, so that deleting them forgets the progress too.
        self._path = plan.results / f".progress-{identity}"
        saved = json.loads(self._path.read_text()) if self._path.exists() else {}
        self.run_id: str = saved.get("run_id", uuid.uuid4().hex[:12])
        self.statuses: dict[str, int] = saved.get("statuses", {})

    def note(self, step: str, status: int) -> None:
        self.statuses[step] = status
        self._path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self._path, json.dumps({"run_id": self.run_id, "statuses": self.statuses}))

    def close(self) -> None:
        self._path.unlink(missing_ok=True)


def run_plan(*plans: Plan) -> list[str]:
    """Run what is left of each plan in turn. Returns a message for each side that had a problem."""
    WORK.mkdir(exist_ok=True)
    machine = register_machine()
    journals = [Journal(plan) for plan in plans]
    problems = [
        problem
        for plan, journal in zip(plans, journals, strict=True)
        for problem in _run(plan, journal, machine)
    ]
    for journal in journals:
        journal.close()
    return list(dict.fromkeys(problems))


def _run(plan: Plan, journal: Journal, machine: str) -> Iterator[str]:
    load_results(plan.results)  # asv would stop on a damaged file too, but later and less clearly.
    abandoned = set()
    steps = list(plan.steps())
    for position, (round_number, side) in enumerate(steps, start=1):
        if side in abandoned:
            continue
        step = f"round {round_number} of {plan.rounds}, {side}"
        done = step in journal.statuses
        print(f"[{position}/{len(steps)}] {step}{' (done earlier)' * done}", file=sys.stderr)
        try:
            if not done:
                journal.note(step, _measure(plan, side, round_number, machine, journal.run_id))
        except UsageError as error:
            abandoned.add(side)
            yield str(error)
        if journal.statuses.get(step):
            yield f"Some benchmarks failed on {side}. The others are kept."


def write_config(path: Path, results: Path, versions: list[Version]) -> Path:
    """A copy of asv.conf.json for other versions and results. asv resolves paths from the copy's folder."""
    root = Path.cwd()
    config = json.loads(Path("asv.conf.json").read_text().replace("{conf_dir}", root.as_posix()))
    config.update({key: str(root / config[key]) for key in ("repo", "benchmark_dir", "env_dir", "html_dir")})
    config["results_dir"] = str(root / results)
    config["include"] = [{"python": v.python, "env": {"TF": v.tensorflow}} for v in versions]
    write_atomically(path, json.dumps(config))
    return path


def _measure(plan: Plan, side: Side, round_number: int, machine: str, run_id: str) -> int:
    environment = {**os.environ, "TF_RETRACING_RUN": run_id}
    environment["TF_RETRACING_FULL_SWEEP"] = str(int(plan.sweep in ("full", "only")))
    config = write_config(WORK / "bench.conf.json", plan.results, [side.version] if side.version else [])
    command = [
        "asv",
        "run",
        f"--config={config}",
        f"--machine={machine}",
        "--attribute=rounds=1",
        "--show-stderr",
    ]
    command += [f"--bench={side.only or plan.selection(round_number)}"]
    command += ["--append-samples" if round_number > 1 else "--record-samples"]
    if side.version:
        environment["PATH"] = f"{find_python(side.version).parent}{os.pathsep}{environment['PATH']}"
        command += [f"--environment={side.version.asv_environment}", f"{side.commit}^!"]
    else:
        command += [f"--environment=existing:{sys.executable}", f"--set-commit-hash={side.commit}"]
    log = WORK / f"asv-{side.version.tensorflow if side.version else 'here'}.log"
    status = run_to_end(command, environment, log, on_line=_show_progress)
    if status and "Benchmarking " not in log.read_text():
        raise UsageError(f"{side} could not be installed or started. asv's output is in {log}.")
    if status:
        kept = log.rename(log.with_suffix(".failed.log"))
        print(f"    Some benchmarks failed. asv's output is in {kept}.", file=sys.stderr)
    return status


def _show_progress(line: str) -> None:
    if "Installing " in line:
        print("    installing", file=sys.stderr)
    elif started := re.search(r"\[ *([\d.]+)%\].* cases\.(\w+)\.track_cold_s", line):
        print(f"    {float(started[1]):3.0f}% {started[2]}", file=sys.stderr)
