"""Advice suits code written as in real libraries and bug reports, and following it cures the program."""

import functools
import re

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_retracing

X = tf.range(6.0)
SIZES = (3, 5, 6, 7, 9, 10, 11)
BATCHES = [(np.full((2, 2), n / 8, "float32"), np.array([[0.0], [1.0]], "float32")) for n in SIZES]
IS_KERAS_3 = keras.__version__.startswith("3")


def diagnosed(program):
    with tf_retracing.record() as report:
        output = program()
    [finding] = report.findings
    return output, finding


def assert_cured(program, expected):
    with tf_retracing.record() as report:
        output = program()
    assert report.findings == []
    for ours, theirs in zip(output, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


def new_model(layers=1):
    ones = keras.initializers.Constant(0.5)
    dense = [keras.layers.Dense(1, kernel_initializer=ones) for _ in range(layers)]
    return keras.Sequential([keras.Input((2,)), *dense])


class Bowl:
    def __init__(self):
        self.place = tf.Variable(1.0)

    def loss(self):
        return self.place**2


def slopes_of(loss, variables):
    for variable in variables:
        assert variable.trainable

    def slopes():
        with tf.GradientTape() as tape:
            value = loss()
        return tape.gradient(value, variables)

    return tf.function(slopes, autograph=False)


def descend(make):
    bowl = Bowl()
    return [bowl.place.assign_sub(0.1 * make(bowl.loss, [bowl.place])()[0]).numpy() for _ in SIZES]


def test_code_that_is_handed_a_function_gets_a_cache():
    expected, finding = diagnosed(lambda: descend(slopes_of))
    assert "slopes_of() is handed loss and variables" in finding.fix
    assert "cache, keyed on what it closes over: loss and variables" in finding.fix
    assert "once, outside" not in finding.fix

    @functools.lru_cache(maxsize=4)
    def cached(loss, references):
        return slopes_of(loss, [reference.deref() for reference in references])

    assert_cured(lambda: descend(lambda loss, own: cached(loss, tuple(v.ref() for v in own))), expected)


def test_code_that_wraps_and_calls_what_it_is_handed_gets_a_cache():
    def apply(function, x):
        return tf.function(function)(x)

    def double(x):
        return 2 * x

    expected, finding = diagnosed(lambda: [apply(double, X) for _ in SIZES])
    assert (finding.made_at, "keyed on what it closes over: function" in finding.fix) == (None, True)
    cached = functools.lru_cache(maxsize=4)(tf.function)
    assert_cured(lambda: [cached(double)(X) for _ in SIZES], expected)


def test_a_loop_inside_the_code_that_was_handed_it_needs_no_cache():
    def train(bowl):
        return [tf.function(lambda: bowl.loss(), autograph=False)() for _ in SIZES]

    def train_in_a_loop(bowl):
        for _ in SIZES:
            tf.function(lambda: bowl.loss(), autograph=False)()

    for program in (train, train_in_a_loop):
        assert "<lambda> once, outside any loop" in diagnosed(functools.partial(program, Bowl()))[1].fix


def plainly(function):
    return tf.function(function, autograph=False)


def twice_removed(function):
    return plainly(function)


def as_a_decorator(function):
    @tf.function(autograph=False)
    def inner(*args):
        return function(*args)

    return inner


@pytest.mark.parametrize("helper", [plainly, twice_removed, as_a_decorator])
def test_a_helper_that_wraps_anything_is_not_blamed(helper):
    def double(x):
        return 2 * x

    def request():
        quick = helper(double)  # here
        return quick(X)

    _, finding = diagnosed(lambda: [request() for _ in SIZES])
    assert finding.made_at.endswith("# here")
    assert re.match(r"Wrap \w+ once", finding.fix)


def test_every_new_object_of_a_call_is_named():
    class Sampler:
        def fill(self, score, x):
            return score(x) + 1

    def compose():
        def scores(x):
            return 2 * x

        return tf.function(Sampler().fill)(scores, X)

    expected, finding = diagnosed(lambda: [compose() for _ in SIZES])
    assert "a new Sampler (self) and a new function scores (score)" in finding.fix
    fill, scores = tf.function(Sampler().fill), lambda x: 2 * x
    assert_cured(lambda: [fill(scores, X) for _ in SIZES], expected)


def test_captured_values_that_change_are_named():
    def scaled(rate, shift):
        return tf.function(lambda: X * rate + shift)()

    expected, finding = diagnosed(lambda: [scaled(n / 2, 1.0) for n in SIZES])
    assert "Pass rate as a tensor argument" in finding.fix
    once = tf.function(lambda rate: X * rate + 1.0)
    assert_cured(lambda: [once(tf.constant(n / 2)) for n in SIZES], expected)


def test_a_model_that_is_rebuilt_and_passed_is_built_once():
    def run(models):
        score = tf.function(lambda model, x: model(x))
        return [score(model(), x) for model, (x, _) in zip(models, BATCHES, strict=True)]

    expected, finding = diagnosed(lambda: run([new_model] * len(BATCHES)))
    assert (finding.fix.startswith("Build model once"), finding.case) == (True, "rebuilt_model")
    assert_cured(lambda: run([functools.cache(new_model)] * len(BATCHES)), expected)


def test_one_remedy_covers_every_argument_that_changes(tmp_path):
    writer = tf.summary.create_file_writer(str(tmp_path))

    def learn(rows, step, rate):
        loss = (
            tf.reduce_sum(tf.reshape(tf.tile(rows, [12]), [-1, 2, 3, 2])[:, :, :, 1] + tf.ones([4])[3]) * rate
        )
        with writer.as_default():
            tf.summary.write("loss", loss, step=step)
        return loss

    calls = [(tf.ones(n), step, 1 / n) for step, n in enumerate(SIZES)]
    plain = tf.function(learn)
    expected, finding = diagnosed(lambda: [plain(*call) for call in calls])
    conversions = dict.fromkeys(re.findall(r"tf\.constant\(.*?\)", finding.fix))
    assert list(conversions) == ["tf.constant(step, tf.int64)", "tf.constant(rate, tf.float32)"]
    fixed = eval(finding.fix.partition("\n@")[2])(learn)
    passed = f"fixed(rows, {', '.join(conversions)})"
    names = [
        {"tf": tf, "fixed": fixed, "rows": rows, "step": step, "rate": rate} for rows, step, rate in calls
    ]
    assert_cured(lambda: [eval(passed, scope) for scope in names], expected)


def test_a_tensor_whose_value_sets_a_size_under_xla():
    def run(body):
        cost = tf.function(body, jit_compile=True)
        return [cost(tf.range(16.0), tf.constant(n), tf.constant(n + 1)) for n in range(2, 15)]

    def ahead(route, step, lock):
        return tf.reduce_sum(tf.gather(route, tf.range(lock - 1))) + tf.cast(step, tf.float32)

    def masked(route, step, lock):
        return tf.reduce_sum(tf.where(tf.range(16) < lock - 1, route, 0)) + tf.cast(step, tf.float32)

    expected, finding = diagnosed(lambda: run(ahead))
    assert (finding.cause, finding.argument) == ("xla-shape", "lock")
    assert finding.fix.startswith("Compute at the full size, and mask what lies beyond lock")
    assert_cured(lambda: run(masked), expected)


@pytest.mark.skipif(not IS_KERAS_3, reason="Keras 2 has no such default")
@pytest.mark.parametrize("is_compiled", [True, False])
def test_xla_that_keras_turned_on_for_a_gpu(monkeypatch, is_compiled):
    gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind=None: [gpu])

    def run(options):
        layer = keras.layers.Dense(1, kernel_initializer="ones")
        model = keras.Sequential([keras.Input((None, 1)), layer])
        if options is not None:
            model.compile(**options)
        return [model.predict_on_batch(np.ones((1, n, 1))).sum() for n in range(9, 24)]

    expected, finding = diagnosed(lambda: run({} if is_compiled else None))
    assert 'jit_compile="auto"' in finding.fix
    assert "Pass jit_compile=False to compile()" in finding.fix
    assert_cured(lambda: run({"jit_compile": False}), expected)


def test_compiling_after_each_unfreezing_is_kept():
    def train():
        model = new_model(layers=5)
        for count in range(1, 6):
            for index, layer in enumerate(reversed(model.layers)):
                layer.trainable = index < count
            model.compile("sgd", "mse")
            model.train_on_batch(*BATCHES[0])

    _, finding = diagnosed(train)
    assert "5 different sets of weights" in finding.fix
    assert "Keep a call to compile() after each change of trainable" in finding.fix


def test_fit_with_averages_keeps_them():
    def run(*statements):
        model = new_model()
        model.compile(keras.optimizers.SGD(0.1, use_ema=True, ema_momentum=0.5), "mse")
        for x, y in BATCHES:
            exec("\n".join(statements), {"model": model, "x": x, "y": y})
        return model.get_weights()

    expected, finding = diagnosed(lambda: run("model.fit(x, y, verbose=0)"))
    statements = re.findall(r"model\.[\w.]+\(.*?\)", finding.fix)
    assert_cured(lambda: run(*statements), expected)
    assert not np.allclose(run(*statements[:-1])[0], expected[0])


@pytest.mark.slow
@pytest.mark.skipif(not IS_KERAS_3, reason="Keras 2 splits one batch among the replicas")
def test_predict_under_a_strategy_is_not_sent_to_predict_on_batch(write, explain):
    write("""
        import numpy as np, tensorflow as tf
        [cpu] = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
        with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
            model = tf.keras.Sequential([tf.keras.Input((1,)), tf.keras.layers.Dense(1)])
        for n in range(7):
            model.predict(np.ones((4, 1)), verbose=0)
    """)
    [finding] = explain("program.py").report["findings"]
    assert "Don't use predict_on_batch. Under a distribution strategy" in finding["fix"]


def test_wrapping_once_comes_with_what_would_retrace_next():
    def total(x, rate):
        return tf.reduce_sum(x) * rate

    expected, finding = diagnosed(lambda: [tf.function(total)(tf.ones(n), n / 2) for n in SIZES])
    assert re.search(r"Wrap total once.*tf\.constant\(rate\).*reduce_retracing=True", finding.fix)
    once = tf.function(total, reduce_retracing=True)
    assert_cured(lambda: [once(tf.ones(n), tf.constant(n / 2)) for n in SIZES], expected)


def test_a_cache_is_no_use_for_a_model_that_is_new_each_time():
    def scorer(model):
        return tf.function(lambda x: model(x), autograph=False)

    _, finding = diagnosed(lambda: [scorer(new_model())(x) for x, _ in BATCHES])
    assert ("cache" in finding.fix, finding.case) == (False, "rebuilt_model")
    assert "a new Sequential (model)" in finding.fix


def test_a_number_that_is_sometimes_none():
    def scale(rate):
        return X if rate is None else X * rate

    rates, plain, fixed = [None, *(n / 2 for n in SIZES)], tf.function(scale), tf.function(scale)
    expected, finding = diagnosed(lambda: [plain(rate) for rate in rates])
    assert finding.fix == "Pass a tensor: tf.constant(rate, tf.float32). None can stay as it is."
    assert_cured(lambda: [fixed(rate and tf.constant(rate, tf.float32)) for rate in rates], expected)


def test_a_size_that_a_nested_function_takes_from_a_dict():
    best = tf.function(lambda x, k: tf.reduce_sum(tf.math.top_k(x, k).values), jit_compile=True)
    answer = tf.function(lambda request: best(request["x"], request["k"]))
    _, finding = diagnosed(lambda: [answer({"x": tf.ones(16), "k": tf.constant(k)}) for k in range(2, 15)])
    assert (finding.argument, "probably sets a size" in finding.reason) == ("request['k']", True)


def test_a_view_of_a_model_that_is_rebuilt_is_built_once():
    base = new_model(layers=2)

    def view(model):
        return keras.Model(model.inputs[0], model.layers[0].output)

    def run(view):
        score = tf.function(lambda model, x: model(x))
        return [score(view(base), x) for x, _ in BATCHES]

    expected, finding = diagnosed(lambda: run(view))
    assert finding.fix.startswith("Build model once, and keep it.")
    assert_cured(lambda: run(functools.cache(view)), expected)


def test_a_model_that_is_built_by_its_first_step_still_trains_one_set_of_weights():
    def train():
        model = keras.Sequential([keras.layers.Dense(1)])
        for batch in BATCHES:
            model.compile("sgd", "mse")
            model.train_on_batch(*batch)

    assert diagnosed(train)[1].fix.startswith("Call compile() once")


def test_a_cache_needs_the_same_function_to_be_handed_in():
    bowl = Bowl()
    _, finding = diagnosed(lambda: [slopes_of(lambda: bowl.loss(), [bowl.place])() for _ in SIZES])
    assert re.search(r"in a cache.*a new function lambda \(loss\)", finding.fix)
