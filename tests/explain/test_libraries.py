"""For a function that a library makes and calls, the advice is only what the library's caller can do."""

import numpy as np
import pytest
import tensorflow as tf

import tf_retracing

LIBRARY = """
import keras, tensorflow as tf

class Writer(keras.Model):
    def __init__(self):
        super().__init__()
        self.bias = tf.Variable([1.0])

    def compile(self, temperature=1.0):
        super().compile("sgd", "mse", metrics=[keras.metrics.Mean()])
        self.temperature, self.function = temperature, None

    def generate_step(self, prompt):
        return tf.reduce_sum(prompt) / self.temperature + self.bias

    def generate(self, prompt):
        if self.function is None:
            self.function = tf.function(self.generate_step, autograph=False)
        return self.function(prompt)
"""
TEMPERATURES = [0.5, 0.7, 0.9, 1.1, 1.3]


@pytest.fixture
def writer(tmp_path):
    library = {"__name__": "writers"}
    exec(compile(LIBRARY, str(tmp_path / "site-packages/writers.py"), "exec"), library)
    return library["Writer"]()


def test_compiling_for_each_temperature_is_cured_by_a_variable(writer):
    expected, results = [], []
    with tf_retracing.record() as report:
        for temperature in TEMPERATURES:
            writer.compile(temperature)
            expected.append(writer.generate(tf.ones(3)))
    [finding] = report.findings
    assert (finding.cause, report.notes) == ("new-function", [])
    assert "Call compile() once" in finding.fix and "tf.Variable" in finding.fix

    with tf_retracing.record() as report:
        writer.compile(variable := tf.Variable(0.0))
        for temperature in TEMPERATURES:
            variable.assign(temperature)
            results.append(writer.generate(tf.ones(3)))
    assert (report.findings, report.traces) == ([], 1)
    np.testing.assert_allclose(results, expected, rtol=1e-6)


def test_new_shapes_are_cured_by_padding_and_not_by_editing_the_library(writer):
    prompts = [tf.ones(length) for length in (3, 5, 6, 7, 9)]
    writer.compile()
    with tf_retracing.record() as report:
        expected = [writer.generate(prompt) for prompt in prompts]
    [finding] = report.findings
    assert finding.fix == "Pad the inputs to a few fixed sizes, such as powers of two, and mask the padding."

    with tf_retracing.record() as report:
        results = [writer.generate(tf.pad(prompt, [[0, 16 - len(prompt)]])) for prompt in prompts]
    assert (report.findings, report.traces) == ([], 1)
    np.testing.assert_allclose(results, expected)
