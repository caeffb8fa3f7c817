import itertools
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tf_retracing.bench.catalog import find_case
from tf_retracing.cli import main

ROOT = Path(__file__).parents[1]
COLUMNS = ["result", "params", "version", "started_at", "stats_number", "samples"]

# A shell starts a background job with Ctrl-C ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_earlier_retraces():
    """Make TensorFlow forget earlier tests' calls, which would decide whether it warns in this test."""
    if module := sys.modules.get("tensorflow.python.eager.polymorphic_function.polymorphic_function"):
        module._frequent_tracing_detector_manager._detectors.clear()


@pytest.fixture
def in_root(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.fixture
def cli(capsys):
    """Run the command in this process. Returns its status, output and errors."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def write_result(tmp_path):
    """Write an asv result into tmp_path/results, from {metric: {variant: value or samples}}."""
    clock = itertools.count(1)

    def write(metrics, *, tensorflow="2.22.0", commit="a" * 40, case="python_scalars", **options):
        info = find_case(case)
        machine = options.get("machine", "box")
        keras = "2.15.0" if tensorflow < "2.16" else "3.16.0"
        runtime = {"tensorflow": tensorflow, "keras": keras, "cpu": "CPU", "threads": "1"}
        runtime["run"] = options.get("run", "one")
        if "timing" in options:
            runtime["timing"] = options["timing"]
        real = options.get("workload") == "real"
        rows = {}
        for metric, values in metrics.items():
            samples = [value if isinstance(value, list) else None for value in values.values()]
            notes = [runtime | {"phases": options.get("phases", {}).get(variant)} for variant in values]
            rows[f"{'real' if real else 'cases'}.{case}{options.get('suffix', '')}.track_{metric}"] = [
                [statistics.median(value) if isinstance(value, list) else value for value in values.values()],
                [
                    [repr(variant) for variant in values],
                    [str(options.get("size", info.size_of("real" if real else "small")))],
                ],
                options.get("fingerprint", info.fingerprint),
                next(clock),
                *([notes, samples] if any(samples) else []),
            ]
        folder = tmp_path / options.get("folder", "results") / machine
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "machine.json").write_text(json.dumps({"machine": machine, "version": 1}))
        if "folder" not in options:
            (folder.parent / "benchmarks.json").write_text(json.dumps({"version": 2}))
        environment = f"uv-py3.11-TF{tensorflow}"
        path = folder / f"{commit[:8]}-{environment}.json"
        earlier = json.loads(path.read_text())["results"] if path.exists() else {}
        header = {"commit_hash": commit, "env_name": environment, "params": {"machine": machine}}
        body = {"env_vars": {"TF": tensorflow}, "result_columns": COLUMNS, "results": earlier | rows}
        path.write_text(json.dumps(header | body))
        return path

    return write


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """The working tree as a new repository, which borrows this one's .venv."""
    folder = tmp_path_factory.mktemp("checkout")
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
            os.utime(folder / name, (1e9, 1e9))  # Older than .venv, so that make doesn't reinstall it.
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Snapshot"]):
        subprocess.run(["git", *command], cwd=folder, check=True)
    (folder / ".venv").symlink_to(ROOT / ".venv")
    return folder
