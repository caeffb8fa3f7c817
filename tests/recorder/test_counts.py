"""count_work agrees with counts that are made without it."""

import json
import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf

from tf_retracing.recorder import count_work, session, xla_meter

XLA_PROGRAM = """
import json, pathlib, sys
import keras, numpy as np, tensorflow as tf
from tf_retracing.recorder import count_work

square = tf.function(tf.square, jit_compile=True, input_signature=[tf.TensorSpec([None])])
outer = tf.function(lambda n: square(tf.ones([n])), autograph=False)
model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
model.compile("sgd", "mse", jit_compile=True)
optimizer = keras.optimizers.Adam()
optimizer.jit_compile = True
weights = [tf.Variable(tf.ones(n)) for n in (1, 2, 3)]
jobs = {
    "direct": lambda: [square(tf.ones(n)) for n in (1, 2, 1, 3)],
    "nested": lambda: [outer(tf.constant(n)) for n in (4, 5, 4)],
    "keras": lambda: model.fit(np.ones((6, 3)), np.ones((6, 1)), batch_size=4, verbose=0),
    "optimizer": lambda: optimizer.apply_gradients([(tf.ones_like(w), w) for w in weights]),
}

def dumps():
    return len(list(pathlib.Path(sys.argv[1]).glob("*before_optimizations.txt")))

results = {}
for name, job in jobs.items():
    before = dumps()
    with count_work() as counts:
        job()
    results[name] = [counts.xla_compiles, dumps() - before]
print(json.dumps(results))
"""


def test_traces_match_the_runs_of_the_python_bodies():
    bodies = []
    inner = tf.function(lambda x: bodies.append("inner") or x, autograph=False)
    outer = tf.function(lambda x: bodies.append("outer") or inner(x), autograph=False)
    with count_work() as counts:
        for n in (1, 2, 1, 3):
            outer(tf.ones(n))
        tf.data.Dataset.range(2).map(lambda x: bodies.append("map") or x)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(inner, range(8)))
    assert counts.traces == len(bodies) == 15


def test_a_trace_that_raises_is_not_counted():
    with count_work() as counts:
        with pytest.raises(ZeroDivisionError):
            tf.function(lambda: 1 / 0, autograph=False)()
        tf.function(tf.square)(1.0)
    assert counts.traces == 1


def test_warnings_match_the_log(caplog):
    f = tf.function(lambda step: tf.zeros([]), autograph=False)
    with caplog.at_level(logging.WARNING, "tensorflow"), count_work() as counts:
        for step in range(8):
            f(step)
    logged = {message for message in caplog.messages if "retracing" in message}
    assert counts.warnings == len(logged) == 2
    assert set(counts.warning_messages) == logged


@pytest.mark.skipif(sys.platform != "linux", reason="needs the runtime's count")
def test_xla_compiles_match_xlas_own_dumps(tmp_path):
    environment = {**os.environ, "XLA_FLAGS": f"--xla_dump_to={tmp_path}"}
    output = subprocess.check_output([sys.executable, "-c", XLA_PROGRAM, str(tmp_path)], env=environment)
    results = json.loads(output.splitlines()[-1])
    assert results["direct"] == [3, 3]
    assert results["nested"] == [2, 2]
    assert results["keras"][0] == results["keras"][1] >= 2
    assert results["optimizer"][0] == results["optimizer"][1]


def test_xla_compiles_are_inferred_without_the_runtimes_count(monkeypatch):
    monkeypatch.setattr(session, "find_xla_meter", lambda: None)
    square = tf.function(tf.square, jit_compile=True, input_signature=[tf.TensorSpec([None])])
    with count_work() as counts:
        for n in (1, 2, 1, 3):
            square(tf.ones(n))
            tf.function(tf.abs)(tf.ones(n))
    assert counts.xla_compiles == 3


def test_the_switch_keeps_the_recorder_out_of_the_process_s_memory(monkeypatch):
    monkeypatch.setenv("TF_RETRACING_XLA_COUNTERS", "0")
    monkeypatch.setattr(xla_meter, "_find_once", lambda: pytest.fail("it searched"))
    with count_work() as counts:
        tf.function(tf.square, jit_compile=True)(tf.ones(2))
    assert counts.xla_compiles == 1
