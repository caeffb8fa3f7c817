"""A report accounts for every second, lists the costly graphs, and says what to try for each."""

import json
import re
import time
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_retracing
from tf_retracing.explain.account import account_for
from tf_retracing.explain.remedy.phases import what_to_try
from tf_retracing.explain.report import report_and_recording
from tf_retracing.recording import Recording
from tf_retracing.recording.phases import BUILDING, Phase, Span

X = tf.ones((2, 3))
PROGRAM = """
    import os, signal, threading
    import tensorflow as tf

    def work():
        tf.function(lambda x: x + 1)(tf.ones(2))

    @tf.function(autograph=False)
    def endless(x):
        os.kill(os.getpid(), signal.SIGKILL)

    if os.fork():
        os.wait()
        thread = threading.Thread(target=work, name="reader")
        thread.start()
        thread.join()
        endless(1)
    else:
        work()
"""


def advice_for(phase, program):
    """Return what a report would advise for the program's graph, had that phase been its largest."""
    with report_and_recording(Path.cwd()) as (_, recording):
        result = program()
    families = account_for([recording], recording.ended - recording.seconds, recording.seconds).families
    family = max(families, key=lambda family: family.roots[0].operations)
    family.seconds[phase] = 100.0
    return what_to_try(family)[0], result


def recorded(program):
    with tf_retracing.record() as report:
        result = program()
    return report, result


def test_the_phases_add_up_and_open_the_report():
    @tf.function
    def scale(x):
        return tf.tanh(x) * 2

    with tf_retracing.record() as report:
        for _ in range(3):
            scale(X)
    data = report.to_dict()
    assert list(data["phases"]) == [
        "import",
        "autograph",
        "tracing",
        "optimization",
        "xla",
        "running",
        "other",
    ]
    assert sum(data["phases"].values()) == pytest.approx(report.seconds)
    [graph] = data["graphs"]
    assert (graph["runs"], graph["operations"]) == (
        3,
        len(scale.get_concrete_function(X).graph.get_operations()),
    )
    assert "scale(X)" in Path(__file__).read_text().splitlines()[graph["line"] - 1]
    assert [graph["phases"][phase] for phase in BUILDING] == pytest.approx(
        [data["phases"][phase] for phase in BUILDING], abs=1e-5
    )
    first, _, *rest = str(report).splitlines()
    assert re.fullmatch(
        r"tf-retracing: No retracing\. Building graphs took \S+ s of this \S+ s run .*", first
    )
    assert rest[0].split()[0] == "AutoGraph"
    assert "Optimizing graphs</th>" in report._repr_html_()


def test_processes_that_overlap_share_the_time():
    def process(*spans):
        return Recording(spans=dict(enumerate(spans)), saw_tensorflow=True, ended=10)

    first = process(Span(1, 1, Phase.TRACING, 0, 6), Span(2, 1, Phase.AUTOGRAPH, 0, 1))
    phases = account_for([first, process(Span(1, 1, Phase.XLA, 4, 8))], 0, 10).phases
    assert {phase: seconds for phase, seconds in phases.items() if seconds} == pytest.approx(
        {Phase.AUTOGRAPH: 1, Phase.TRACING: 4, Phase.XLA: 3, Phase.OTHER: 2}
    )


def test_an_interrupted_trace_is_named():
    def inner(x):
        raise KeyboardInterrupt

    def outer(x):
        time.sleep(0.2)
        return tf.function(inner, autograph=False)(x)

    with pytest.raises(KeyboardInterrupt), tf_retracing.record() as report:
        tf.function(outer, autograph=False)(X)
    pattern = r"trace of \S*outer \(defined at \S+ called at \S+ had been going for (\S+) s. It .* \S*inner"
    assert float(re.search(pattern, report.notes[1])[1]) >= 0.2


def test_a_killed_program_gets_its_phases_and_a_timeline(write, explain, tmp_path):
    write(PROGRAM)
    report = explain("--timeline", "timeline.json", "program.py").report
    assert "the trace of endless (defined at program.py:8, called at program.py:17)" in report["notes"][1]
    assert sum(report["phases"].values()) == pytest.approx(report["seconds"])
    assert report["phases"]["import"] > 0
    assert {(graph["function"][-8:], graph["runs"]) for graph in report["graphs"]} == {
        ("endless", 0),
        ("<lambda>", 2),
    }
    events = json.loads((tmp_path / "timeline.json").read_text())["traceEvents"]
    names = {(event["pid"], event["tid"]): event["args"]["name"] for event in events if event["ph"] == "M"}
    traces = [event for event in events if event.get("cat") == "tracing"]
    assert sorted(names[event["pid"], event["tid"]] for event in traces) == ["MainThread"] * 2 + ["reader"]
    assert len({event["pid"] for event in traces}) == 2
    assert [event["name"] for event in traces if event["args"].get("ended")] == ["Tracing: endless"]
    assert all(event["ts"] >= 0 and event["dur"] >= 0 for event in events if event["ph"] == "X")


def test_an_old_recording_has_no_phases_and_says_so(cli, tmp_path):
    stored = Path(__file__).parents[1] / "released/recording_1"
    status, out, err = cli("report", "--timeline", tmp_path / "timeline.json", stored)
    assert "It is unknown how much of this" in out
    assert (status, "an earlier release made this recording" in err) == (2, True)


def test_layers_gradients_and_the_optimizer_are_credited_and_running_eagerly_builds_no_step():
    def fit(**options):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(3), keras.layers.Dense(3)])
        model.compile("adam", "mse", **options)
        return model.fit(X, X, verbose=0).history["loss"]

    report, _ = recorded(fit)
    step = max(report.graphs, key=lambda graph: graph.operations)
    assert step.function == "Sequential.fit"
    assert {"Adam optimizer", "gradients"} <= set(step.made_by)
    advice, expected = advice_for(Phase.TRACING, fit)
    assert "run_eagerly=True" in advice
    report, loss = recorded(lambda: fit(run_eagerly=True))
    assert max(graph.operations for graph in report.graphs) < step.operations / 2
    np.testing.assert_allclose(loss, expected, rtol=1e-5)


def test_building_the_optimizer_first_saves_the_second_trace():
    def train(is_built):
        model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, kernel_initializer="ones")])
        optimizer = keras.optimizers.Adam()
        if is_built:
            optimizer.build(model.trainable_variables)

        @tf.function(autograph=False)
        def step(x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(model(x))
            gradients = tape.gradient(loss, model.trainable_variables)
            optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))
            return loss

        return [float(step(X)) for _ in range(2)], step.experimental_get_tracing_count()

    before, (expected, traces) = advice_for(Phase.TRACING, lambda: train(False))
    after, cured = advice_for(Phase.TRACING, lambda: train(True))
    assert ("optimizer.build" in before, traces) == (True, 2)
    assert ("optimizer.build" in after, cured) == (False, (expected, 1))


def test_a_graph_for_the_last_batch_is_pointed_out():
    def total(size):
        function = tf.function(lambda batch: tf.reduce_sum(batch), autograph=False)
        return sum(float(function(tf.ones(12)[start : start + size])) for start in range(0, 12, size))

    before, expected = advice_for(Phase.TRACING, lambda: total(5))
    after, result = advice_for(Phase.TRACING, lambda: total(4))
    assert "built 2 times" in before
    assert ("built" not in after, result) == (True, expected)


def test_a_block_in_its_own_function_is_traced_once():
    weights = [tf.Variable(tf.eye(3) * size) for size in range(1, 13)]

    def network(block):
        def run(x):
            for weight in weights:
                x = block(x, weight)
            return x

        return tf.function(run, autograph=False)(X)

    def block(x, weight):
        return tf.tanh(x @ weight) * 0.5 + x * 0.5

    advice, expected = advice_for(Phase.TRACING, lambda: network(block))
    assert "takes its weights as arguments" in advice
    report, result = recorded(lambda: network(tf.function(block, autograph=False)))
    assert report.traces == 2
    np.testing.assert_allclose(result, expected, rtol=1e-5)


def test_each_way_to_convert_less_gives_the_same_result():
    def helper(x):
        return x * 2

    def outer(x):
        if tf.reduce_sum(x) > 0:
            x = helper(x)
        return x

    def conversions(function):
        with report_and_recording(Path.cwd()) as (_, recording):
            np.testing.assert_allclose(function(X), X * 2)
        return [
            span.name.rpartition(".")[2] for span in recording.spans.values() if span.phase == "autograph"
        ]

    assert conversions(tf.function(helper, autograph=False)) == []
    assert conversions(tf.function(tf.autograph.to_graph(outer, recursive=False), autograph=False)) == []
    helper = tf.autograph.experimental.do_not_convert(helper)
    assert conversions(tf.function(outer)) == ["outer"]
    advice, _ = advice_for(Phase.AUTOGRAPH, lambda: tf.function(outer)(X))
    assert "to_graph(f, recursive=False)" in advice


def test_the_advice_for_optimization_runs_as_written():
    advice, expected = advice_for(Phase.OPTIMIZATION, lambda: tf.function(lambda x: x * 1 + 2)(X))
    try:
        eval(re.search(r"tf\.config\S+ True}\)", advice)[0])
        assert tf.config.optimizer.get_experimental_options()["disable_meta_optimizer"]
        np.testing.assert_allclose(tf.function(lambda x: x * 1 + 2)(X), expected)
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})


def test_without_jit_compile_there_is_no_xla_phase():
    advice, expected = advice_for(Phase.XLA, lambda: tf.function(tf.tanh, jit_compile=True)(X))
    assert "jit_compile=True out" in advice
    report, result = recorded(lambda: tf.function(tf.tanh)(X))
    assert report.phases["xla"] == 0
    np.testing.assert_allclose(result, expected, rtol=1e-5)
