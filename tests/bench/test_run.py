import importlib.metadata
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import tf_retracing
from tf_retracing.bench.catalog import CASES_DIR

FRAGILE_CASE = '''
"""A case whose variants go wrong in every way."""
import os, pathlib, time
import tensorflow as tf
from tf_retracing.case import Case

case = Case(unit="items", sizes=(1, 2), default_size=2, demo_size=2, max_size=9, inputs=range, reference=list)

@case.variant("bad", traces=lambda n: n)
def retraces(values):
    same = tf.function(lambda value: value)
    return lambda: [same(value).numpy() for value in values]

@case.variant("bad", traces=0, raises="as foretold")
def foretold(values):
    raise ValueError("just as foretold")

@case.variant("bad", traces=0, raises="as foretold")
def raises(values):
    raise KeyError("gone")

@case.variant("fix", traces=0)
def dies(values):
    os._exit(7)

@case.variant("fix", traces=0, skip="needs a later TensorFlow")
def absent(values):
    raise AssertionError

@case.variant("fix", traces=0)
def wrong(values):
    return lambda: [value + 1 for value in values]

@case.variant("fix", traces=0, best=True)
def works(values):
    if "HANG" in os.environ:
        pathlib.Path(os.environ["HANG"]).touch()
        time.sleep(600)
    return lambda: list(values)
'''


@pytest.fixture
def start_fragile(tmp_path):
    """Run a copy of the package whose only case is the fragile one."""
    package = tmp_path / "lib" / "tf_retracing"
    shutil.copytree(Path(tf_retracing.__file__).parent, package)
    shutil.copytree(CASES_DIR, package / "cases", ignore=shutil.ignore_patterns("[!_]*"))
    (package / "cases" / "fragile.py").write_text(FRAGILE_CASE)

    def start(*arguments, **variables):
        return subprocess.Popen(
            [sys.executable, "-m", "tf_retracing", "run", "--samples=1", *arguments],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(package.parent), **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    return start


@pytest.mark.slow
def test_failures_are_reported_and_every_other_result_is_kept(start_fragile, tmp_path):
    process = start_fragile("--json", "--size=3", "--plot=times.png")
    out, err = process.communicate()
    document = json.loads(out)
    variants = {variant["name"]: variant for variant in document["cases"][0]["variants"]}

    assert process.returncode == 1
    assert (document["format"], document["threads"], document["cases"][0]["size"]) == (1, 1, 3)
    assert (variants["retraces"]["traces"], variants["retraces"]["correct"]) == (3, True)
    assert [name for name, variant in variants.items() if variant["recommended"]] == ["works"]
    assert document["cases"][0]["workload"] == "small"
    assert variants["retraces"]["python_calls"] > 1000 * variants["works"]["python_calls"] > 0
    assert [variants["foretold"][key] for key in ("correct", "error", "cold_s")] == [False, None, None]
    assert variants["works"]["cold_s"] == variants["works"]["samples"]["cold_s"][0]
    for name in ("retraces", "works"):
        assert sum(variants[name]["phases"].values()) == pytest.approx(variants[name]["cold_s"])
    assert variants["retraces"]["phases"]["tracing"] > variants["works"]["phases"]["tracing"] == 0
    assert variants["absent"]["phases"] is None
    assert (variants["absent"]["skipped"], variants["absent"]["cold_s"]) == ("needs a later TensorFlow", None)
    assert (variants["dies"]["traces"], variants["dies"]["skipped"]) == (None, None)
    assert [line for line in err.splitlines() if line.startswith("tf-retracing:")] == [
        "tf-retracing: fragile.raises failed: KeyError: 'gone'",
        "tf-retracing: fragile.dies failed: the process died with exit code 7",
        "tf-retracing: fragile.wrong failed: its output differs from the reference",
    ]
    assert "Traceback" not in err
    assert (tmp_path / "times.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)])
def test_a_signal_leaves_the_json_and_no_worker_or_file(start_fragile, tmp_path, number):
    hanging = tmp_path / "lib" / "hanging"
    process = start_fragile("--json", "--plot=times.png", HANG=str(hanging))
    while not hanging.exists():
        assert process.poll() is None
        time.sleep(0.1)
    workers = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, number)
    out, err = process.communicate()
    assert json.loads(out)["cases"] == []

    _, alive = psutil.wait_procs(workers, timeout=10)
    assert workers
    assert [worker for worker in alive if worker.status() != psutil.STATUS_ZOMBIE] == []
    assert (process.returncode, err.splitlines()[-1]) == (130, "tf-retracing: interrupted")
    assert [path.name for path in tmp_path.iterdir()] == ["lib"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["batch_shape"], "Did you mean batch_shapes?"),
        (["qqq"], "The cases are: batch_shapes, "),
        (["batch_shapes", "--size=0"], "takes 1 to 1000 distinct batch lengths, not 0"),
        (["batch_shapes", "--size=-3"], "not -3"),
        (["batch_shapes", "model_addition", "--size=65"], "model_addition takes 1 to 64 models"),
        (["stale_capture", "--workload=real"], "no real workload for stale_capture"),
        (["batch_shapes", "--workload=real", "--size=6001"], "takes 1 to 6000 batches"),
        (["--threshold=3"], "need --compare-to"),
        (["--compare-to=HEAD", "--plot=times.png"], "Leave out either"),
        (["--samples=0"], "must be positive"),
        (["--plot=times.txt"], "ends in one of .png"),
        (["--plot=no/such/folder/times.png"], "can't write"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(cli, arguments, message):
    status, out, err = cli("run", *arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err


def test_missing_tensorflow_says_how_to_get_it(cli, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    status, _, err = cli("run")
    assert status == 2
    assert "pip install tensorflow" in err


def test_an_old_tensorflow_is_refused(cli, monkeypatch):
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "2.9.3")
    status, _, err = cli("run")
    assert status == 2
    assert "TensorFlow 2.9.3 is not supported" in err
