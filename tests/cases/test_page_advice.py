"""What the case pages say in passing, beyond their scripts and variants."""

import functools
import os
import platform
import subprocess
import sys
from types import SimpleNamespace

import attrs
import numpy as np
import pytest
import tensorflow as tf

from tf_retracing.case import keras_at_least
from tf_retracing.recorder import count_work
from tf_retracing.versions import minor_version

ONE_COMPILE = """
import tensorflow as tf
from tf_retracing.cases.xla_shapes import self_attention
tf.function(self_attention, jit_compile=True)(tf.ones((1, 3, 16)))
"""


def test_a_signature_hides_the_static_length_and_tf_shape_gives_it():
    seen = []

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def rows(x):
        seen.append(x.shape[0])
        return tf.shape(x)[0]

    assert [int(rows(tf.ones([n, 3]))) for n in (2, 5)] == [2, 5]
    assert seen == [None]


def test_reduce_retracing_merges_ranks_and_never_dtypes():
    same = tf.function(lambda x: x, reduce_retracing=True)
    for rank in range(1, 6):
        same(tf.ones([2] * rank))
    assert same.experimental_get_tracing_count() == 2
    for dtype in (tf.int32, tf.int64, tf.float64):
        same(tf.ones([2], dtype))
    assert same.experimental_get_tracing_count() == 5


def test_a_number_needs_the_dtype_that_it_meets():
    divide, x = tf.function(lambda x, n: x / n), tf.constant(6.0)
    for wrong in (tf.constant(2), np.float64(2)):
        with pytest.raises(TypeError):
            tf.function(divide.python_function)(x, wrong)  # A copy, since 2.11 counts a trace that raises.
    assert [float(divide(x, tf.constant(n, x.dtype))) for n in (2, 3)] == [3, 2]
    assert divide.experimental_get_tracing_count() == 1


def test_temporary_attrs_objects_share_a_trace():
    @attrs.define
    class Option:
        strike: np.float32

    price = tf.function(lambda option: 2 * option.strike)
    assert [float(price(Option(np.float32(strike)))) for strike in (1, 2, 3)] == [2, 4, 6]
    assert price.experimental_get_tracing_count() == 1


def test_running_eagerly_shows_up_a_stale_value():
    settings = {"limit": 1}
    read = tf.function(lambda: tf.constant(settings["limit"]))
    read()
    settings["limit"] = 2
    tf.config.run_functions_eagerly(True)
    try:
        fresh = int(read())
    finally:
        tf.config.run_functions_eagerly(False)
    assert (int(read()), fresh) == (1, 2)


def test_a_cache_of_wrappers_misses_new_lambdas_and_more_functions_than_its_bound():
    def hits(functions):
        traced = functools.lru_cache(maxsize=4)(tf.function)
        for function in functions:
            traced(function)
        return traced.cache_info().hits

    five = [functools.partial(tf.add, number) for number in range(5)]
    assert hits(five[:4] * 2) == 4
    assert hits(five * 2) == hits(lambda x: x for _ in range(4)) == 0


def test_set_jit_leaves_keras_compiling_and_compile_alone_stops_it():
    def compiles(jit_compile):
        model = tf.keras.Sequential([tf.keras.Input((None, 2)), tf.keras.layers.Dense(1)])
        model.compile(jit_compile=jit_compile)
        with count_work() as counts:
            for length in (1, 2, 3):
                model.predict(np.ones((1, length, 2)), verbose=0)
        return counts.xla_compiles

    tf.config.optimizer.set_jit(False)
    assert (compiles(True), compiles(False)) == (3, 0)


@pytest.fixture
def with_a_gpu(monkeypatch):
    """Keras decides from the list of physical devices, so a GPU is added to that list."""
    devices = [*tf.config.list_physical_devices("CPU"), SimpleNamespace(name="GPU:0", device_type="GPU")]
    for config in (tf.config, tf.compat.v2.config):
        monkeypatch.setattr(
            config,
            "list_physical_devices",
            lambda kind=None: [device for device in devices if kind in (None, device.device_type)],
        )
    monkeypatch.setattr(platform, "system", lambda: "Linux")


def compiled_model():
    model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1)])
    model.compile(tf.keras.optimizers.Adam(), "mse")
    return model


@pytest.mark.skipif(not keras_at_least("3.7"), reason="Keras 3 has had all three exceptions since 3.7")
def test_keras_3_turns_xla_on_for_a_gpu_with_three_exceptions(with_a_gpu, monkeypatch):
    assert compiled_model().jit_compile
    with tf.distribute.OneDeviceStrategy("CPU:0").scope():
        assert not compiled_model().jit_compile
    tf.keras.utils.set_random_seed(0)  # Determinism needs a seed.
    tf.config.experimental.enable_op_determinism()
    try:
        assert not compiled_model().jit_compile
    finally:
        sys.modules["tensorflow.python.framework.config"].disable_op_determinism()
        tf.random.set_seed(None)
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "processor", lambda: "arm")
    assert not compiled_model().jit_compile


@pytest.mark.skipif(keras_at_least("3"), reason="The default is Keras 2's")
def test_keras_2_turns_xla_on_for_a_gpu_in_its_optimizer_alone(with_a_gpu):
    model = compiled_model()
    assert (bool(model._jit_compile), model.optimizer.jit_compile) == (False, True)


@pytest.mark.parametrize("is_built", [False, True])
def test_building_the_optimizer_before_fit_leaves_one_trace_of_the_step(is_built):
    model, traces = compiled_model(), []
    train_step = model.train_step
    model.train_step = lambda batch: traces.append(1) or train_step(batch)
    if is_built:
        model.optimizer.build(model.trainable_weights)
    model.fit(np.ones((4, 2)), np.ones((4, 1)), verbose=0)
    assert len(traces) == (1 if is_built else 2)


def test_layers_share_no_trace_of_their_own_call():
    traces = []

    class Block(tf.keras.layers.Layer):
        @tf.function
        def call(self, x):
            traces.append(self)
            return x + 1

    blocks = [Block() for _ in range(3)]
    for block in blocks:
        block(tf.ones([2]))
    assert traces == blocks


def test_a_loop_in_the_graph_cannot_index_or_fill_a_python_list():
    def fill():
        outputs = []
        for time in tf.range(2):
            outputs.append(time + 1)
        return tf.stack(outputs)

    def look_up():
        total = 0
        for time in tf.range(2):
            total += [1, 2][time]
        return total

    with pytest.raises(TypeError, match=r"list indices|[Ss]ymbolic|as an integer"):
        tf.function(look_up)()
    with pytest.raises((TypeError, ValueError), match="out of scope"):
        tf.function(fill)()


def test_a_function_that_autograph_does_not_reach_cannot_branch_on_a_tensor():
    def clip(x):
        return x if x > 0 else -x

    def outer(x):
        return clip(x)

    assert tf.function(outer)(tf.constant(-1)) == 1
    with pytest.raises(tf.errors.OperatorNotAllowedInGraphError):
        tf.function(tf.autograph.to_graph(outer, recursive=False), autograph=False)(tf.constant(-1))


def test_a_graph_sees_what_is_assigned_to_its_table_and_refuses_an_array_of_2_gb():
    table = tf.Variable(np.ones(3, "float32"), trainable=False)
    total = tf.function(lambda: tf.reduce_sum(table))
    assert total() == 3
    table.assign([2, 2, 2])
    assert total() == 6
    huge = np.broadcast_to(np.float32(0), 2**29)  # It takes no memory.
    with pytest.raises(ValueError, match="Cannot create a tensor proto whose content is larger than 2GB"):
        tf.function(lambda: tf.reduce_sum(huge))()


@pytest.mark.skipif(not keras_at_least("3"), reason="Keras 2's variables are TensorFlow's")
def test_a_list_of_gradients_and_keras_3_variables_cannot_be_passed_in():
    variable, optimizer = tf.keras.Variable(1.0), tf.keras.optimizers.SGD()
    optimizer.build([variable])
    with pytest.raises(AttributeError, match="Tensor"):
        tf.function(optimizer.apply_gradients)([(tf.constant(1.0), variable)])


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="The page speaks of Linux's builds")
def test_from_2_18_on_xla_builds_one_function_as_several_modules(tmp_path):
    environment = {**os.environ, "XLA_FLAGS": f"--xla_dump_to={tmp_path}"}
    subprocess.run([sys.executable, "-c", ONE_COMPILE], env=environment, check=True)
    modules = max(len(list(tmp_path.glob(pattern))) for pattern in ("*.o", "*ir-with-opt*.ll"))
    assert modules > 0
    assert (modules > 1) == (minor_version(tf.__version__) >= (2, 18))
