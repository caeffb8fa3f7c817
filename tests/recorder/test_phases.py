"""measure_phases splits a block's time. The tests move its clock, so that the figures are known."""

import threading
import time

import pytest
import tensorflow as tf

from tf_retracing.recorder import count_work
from tf_retracing.recorder.phases import measure_phases
from tf_retracing.recording.phases import Phase, Span, slices_of, split


class Clock:
    now = 1.0

    def __call__(self):
        self.now += 1e-7  # No two readings of a real clock are equal.
        return self.now

    @tf.autograph.experimental.do_not_convert
    def advance(self, seconds):
        self.now += seconds
        return 0.0


def test_a_moment_belongs_to_the_innermost_phase():
    clock = Clock()

    @tf.function
    def inner(x):
        clock.advance(2)
        return x + tf.numpy_function(lambda: clock.advance(100), [], tf.float64)

    @tf.function
    def outer(x):
        clock.advance(3)
        return inner(x)

    with measure_phases(clock) as measured:
        clock.advance(7)
        for _ in range(3):
            outer(tf.constant(1.0, tf.float64))
            clock.advance(1)
    seconds = measured.seconds
    assert list(seconds) == list(Phase)
    assert (seconds[Phase.TRACING], seconds[Phase.OTHER]) == pytest.approx((5, 10), abs=1e-3)
    assert seconds[Phase.RUNNING] + seconds[Phase.OPTIMIZATION] == pytest.approx(300, abs=1e-3)
    assert 0 < seconds[Phase.OPTIMIZATION] < 50, "The kernels of a first run are no part of optimizing it."


def test_the_gradient_of_a_graph_under_an_eager_tape_is_tracing():
    clock = Clock()

    @tf.custom_gradient
    def slow_to_differentiate(x):
        return tf.identity(x), lambda upstream: upstream + clock.advance(4)

    function, x = tf.function(slow_to_differentiate), tf.Variable(1.0)
    with measure_phases(clock) as measured:
        function(x + 0)
        with tf.GradientTape() as tape:
            y = function(x + 0)
        tape.gradient(y, x)
    assert measured.seconds[Phase.TRACING] == pytest.approx(4, abs=1e-3)
    assert sum(measured.seconds.values()) == pytest.approx(4, abs=1e-3)


@pytest.mark.parametrize("clock", [time.perf_counter, time.process_time])
def test_only_the_phases_that_happened_get_time(clock):
    def scale(x):
        return x * 2 if tf.size(x) > 1 else x

    function = tf.function(scale, jit_compile=True, input_signature=[tf.TensorSpec([None])])
    phases = []
    for length in (2, 2, 3):
        with measure_phases(clock) as measured:
            function(tf.ones(length))
        phases.append({phase for phase, seconds in measured.seconds.items() if seconds})
    assert phases[0] >= {Phase.TRACING, Phase.XLA, Phase.OTHER}
    assert phases[1:] == [{Phase.RUNNING, Phase.OTHER}, {Phase.XLA, Phase.RUNNING, Phase.OTHER}]


def test_threads_that_overlap_share_the_time():
    clock, both_tracing = Clock(), threading.Barrier(2, timeout=60)

    def work():
        both_tracing.wait()
        clock.advance(5)
        both_tracing.wait()

    with measure_phases(clock) as measured:
        threads = [threading.Thread(target=tf.function(work, autograph=False)) for _ in range(2)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert measured.seconds[Phase.TRACING] == pytest.approx(sum(measured.seconds.values()), abs=1e-3)
    assert measured.seconds[Phase.TRACING] == pytest.approx(clock.now - 1, abs=1e-3)


def test_it_nests_inside_the_recorder_and_restores_tensorflow():
    run = tf.function(lambda: 1).get_concrete_function().__class__._call_flat
    function = tf.function(lambda x: x + 1)
    with count_work() as counts, measure_phases():
        function(1), function(2)
    assert counts.traces == 2
    assert function.get_concrete_function(1).__class__._call_flat is run


def test_calls_between_spans_share_the_time_by_their_density():
    tracing = [Span(1, 1, Phase.TRACING, 0, 4)]
    calls = [Span(1, 1, Phase.RUNNING, 0, 0, ran=0), Span(2, 1, Phase.RUNNING, 8, 8, ran=4)]
    seconds = split([*slices_of(tracing, 0, 10), *slices_of(calls, 0, 10)], 10)
    expected = {Phase.TRACING: 4 / 1.5, Phase.RUNNING: 2 / 1.5 + 2, Phase.OTHER: 4}
    assert {phase: value for phase, value in seconds.items() if value} == pytest.approx(expected)
