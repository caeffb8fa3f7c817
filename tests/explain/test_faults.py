"""Each kind of fault gets its cause, its argument and its line, which is marked `# here`."""

import dataclasses
import functools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_retracing
from tf_retracing.explain.rule import BYTES_A_SECOND

SIZES = (3, 5, 6, 7, 9, 10)
FAULTS = []
needs_xla_meter = pytest.mark.skipif(sys.platform != "linux", reason="needs the runtime's count")


def fault(cause, argument=None, marks=()):
    """Register a program with the cause and the argument that its finding must name."""

    def register(program):
        FAULTS.append(pytest.param(program, cause, argument, id=program.__name__, marks=marks))
        return program

    return register


def traced(**options):
    """Return a tf.function that takes any arguments and is quick to trace."""
    return tf.function(lambda x, y=None, *rest, scale=1.0, **extra: tf.zeros([]), autograph=False, **options)


def small_model(**options):
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse", **options)
    return model


def ones(*shape):
    return np.ones(shape, "float32")


class Batch(NamedTuple):
    ids: tf.Tensor
    weight: tf.Tensor


class Masked(tf.experimental.ExtensionType):
    values: tf.Tensor
    label: str


@dataclasses.dataclass(frozen=True)
class Settings:
    rate: float = 0.1


class Scaler(tf.Module):
    def __init__(self):
        self.factor = tf.Variable(2.0)

    @tf.function
    def scale(self, values):
        return values * self.factor


@fault("shape", "y")
def second_argument():
    f = traced()
    for n in SIZES:
        f(ones(2), ones(n))  # here


@fault("shape", "x")
def sparse_tensor():
    f = traced()
    for n in SIZES:
        f(tf.sparse.from_dense(ones(n, 2)))  # here


@fault("shape", "x[1].ids")
def named_tuple_in_a_list():
    f = traced()
    for n in SIZES:
        f([ones(1), Batch(tf.ones(n), tf.ones(1))])  # here


@fault("shape", "x.values")
def extension_type():
    f = traced()
    for n in SIZES:
        f(Masked(tf.ones(n), "same"))  # here


@fault("shape", "x.element_spec")
def dataset_argument():
    f = traced()
    for n in SIZES:
        f(tf.data.Dataset.from_tensors(ones(n)))  # here


@fault("shape", "rest[1]")
def star_argument():
    f = traced()
    for n in SIZES:
        f(1, 2, ones(1), ones(n))  # here


@fault("shape", "values")
def method():
    scaler = Scaler()
    for n in SIZES:
        scaler.scale(ones(n))  # here


@fault("shape", "values")
def partial_function():
    f = tf.function(functools.partial(lambda factor, values: factor * values, 2.0), autograph=False)
    for n in SIZES:
        f(ones(n))  # here


@fault("shape", "x")
def threads():
    f = traced()

    def work(n):
        f(ones(n))  # here

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, SIZES))


@fault("shape", "x")
def thread_with_no_user_code():
    f = tf.function(lambda x: x, autograph=False)  # here
    for n in SIZES:
        thread = threading.Thread(target=f, args=(ones(n),))
        thread.start()
        thread.join()


@fault("shape", "x")
def many_shapes_however_well_used():
    f = traced()
    for n in list(range(1, 13)) * 12:
        f(ones(n))  # here


@fault("shape", "x")
def concrete_functions():
    f = traced()
    for n in SIZES:
        f.get_concrete_function(tf.TensorSpec([n]))  # here


@fault("shape", "x")
def function_that_creates_variables():
    layer = keras.layers.Dense(1)
    f = tf.function(lambda x: layer(x), autograph=False)
    for n in SIZES:
        f(ones(n, 2))  # here


@fault("shape", "y")
def equal_objects_that_are_alive():
    f = traced()
    for settings, n in zip([Settings() for _ in SIZES], SIZES, strict=True):
        f(settings, ones(n))  # here


@fault("dtype", "x")
def dtypes():
    f = traced()
    for dtype in ("float32", "float64", "int32", "uint8") * 20:
        f(np.ones(2, dtype))  # here


@fault("python-value", "scale")
def keyword_only():
    f = traced()
    for n in SIZES:
        f(ones(1), scale=n)  # here


@fault("python-value", "y")
def value_that_defeats_reduce_retracing():
    f = traced(reduce_retracing=True)
    for n in SIZES:
        f(ones(n), n)  # here


@fault("python-value", "name")
def extra_keyword():
    f = traced()
    for n in SIZES:
        f(ones(1), name=f"step {n}")  # here


@fault("python-value", "x['rates']")
def number_in_a_container():
    f = traced()
    for n in SIZES:
        f({"rates": [0.5, 1 / n]})  # here


@fault("python-value", "y")
def once_an_epoch_beside_a_last_batch_and_a_flag():
    f = traced()
    for epoch in range(5):
        for rows in [4] * 30 + [3]:
            f(ones(rows), epoch, training=rows == 4)  # here


@fault("python-value", "step")
def nested_in_one_trace():
    inner = tf.function(lambda x, step: x + step, autograph=False)

    @tf.function
    def outer(x):
        for step in range(12):
            x = inner(x, step)  # here
        return x

    outer(ones(1))


@fault("object-identity", "y")
def temporary_dataclass():
    f = traced()
    for _ in SIZES:
        f(ones(1), Settings())  # here


@fault("object-identity", "y")
def temporary_lambda():
    f = traced()
    for _ in SIZES:
        f(ones(1), lambda: None)  # here


@fault("object-identity", "x")
def zip_object():
    f = traced()
    for _ in SIZES:
        f(zip([1], [2], strict=True))  # here


@fault("structure", "x")
def changing_keys():
    f = traced()
    for n in SIZES:
        f({f"user {n}": ones(1)})  # here


@fault("structure", "x")
def growing_list_of_numbers():
    f = traced()
    for n in SIZES:
        f(list(range(n)))  # here


@fault("structure", "rest")
def growing_star_arguments():
    f = traced()
    for n in SIZES:
        f(*[ones(1)] * n)  # here


@fault("variable", "x")
def variables_of_many_shapes():
    f = traced()
    for n in SIZES:
        f(tf.Variable(ones(n)))  # here


@fault("new-function")
def short_lived_instances():
    for _ in SIZES:
        scaler = Scaler()
        scaler.scale(ones(1))  # here


@fault("new-function")
def wrapped_again_each_epoch():
    total = tf.Variable(0.0)
    for _ in range(5):
        step = tf.function(lambda: total.assign_add(1.0), autograph=False)
        for _ in range(110):
            step()  # here


@fault("new-function")
def wrapped_again_for_each_new_member():
    members = []
    for _ in range(5):
        members.append(tf.Variable(0.0))
        step = tf.function(lambda: [member.assign_add(1.0) for member in members], autograph=False)
        for _ in range(20):
            step()  # here


@fault("new-function")
def vectorized_map():
    for _ in SIZES:
        tf.vectorized_map(tf.square, tf.ones([2, 2]))  # here


@fault("new-model")
def rebuilt_and_trained():
    for _ in SIZES:
        model = small_model()
        model.train_on_batch(ones(2, 2), ones(2, 1))  # here
        model.test_on_batch(ones(2, 2), ones(2, 1))


@fault("new-dataset")
def evaluate_in_a_loop():
    model = small_model()
    for _ in SIZES:
        model.evaluate(ones(2, 2), ones(2, 1), verbose=0)  # here


@fault("new-dataset")
def fit_on_one_batch_at_a_time():
    model = small_model()
    for _ in SIZES:
        model.fit(ones(2, 2), ones(2, 1), verbose=0)  # here


@fault("new-dataset")
def predict_in_a_callback():
    model = small_model()

    def peek(epoch, logs):
        model.predict(ones(1, 2), verbose=0)  # here

    callback = keras.callbacks.LambdaCallback(on_epoch_end=peek)
    model.fit(ones(2, 2), ones(2, 1), epochs=6, callbacks=[callback], verbose=0)


@fault("new-dataset")
def pipeline_built_each_epoch():
    for _ in SIZES:
        list(tf.data.Dataset.range(3).map(lambda x: x + 1).filter(lambda x: x > 1))  # here


@fault("new-dataset")
def pipeline_over_several_lines():
    for _ in SIZES:
        numbers = tf.data.Dataset.from_generator(lambda: [1], output_signature=tf.TensorSpec([]))  # here
        labels = tf.data.Dataset.range(1).map(tf.negative)
        pairs = tf.data.Dataset.zip((numbers.batch(1), labels))
        pairs.filter(lambda number, label: label < 1)


@fault("xla-shape", "batch['ids']")
def xla_with_relaxed_shapes():
    f = tf.function(lambda batch: batch["ids"] * 2, jit_compile=True, reduce_retracing=True, autograph=False)
    for n in SIZES:
        f({"ids": ones(n), "other": ones(1)})  # here


@fault("xla-shape", "x")
def xla_under_a_gradient_tape():
    f = tf.function(
        lambda x: x * x, jit_compile=True, input_signature=[tf.TensorSpec([None])], autograph=False
    )
    for n in SIZES:
        x = tf.ones(n)
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = f(x)  # here
        tape.gradient(y, x)


@fault("xla-shape", "x", needs_xla_meter)
def xla_inside_a_plain_function():
    inner = tf.function(tf.square, jit_compile=True)
    outer = tf.function(lambda x: inner(x), input_signature=[tf.TensorSpec([None])], autograph=False)
    for n in SIZES:
        outer(ones(n))  # here


@fault("xla-shape", "n", needs_xla_meter)
def xla_on_a_tensors_value():
    f = tf.function(lambda n: tf.reduce_sum(tf.ones([n])), jit_compile=True, autograph=False)
    for n in SIZES:
        f(tf.constant(n))  # here


@fault("xla-shape", ..., needs_xla_meter)
def xla_in_keras_fit():
    batches = tf.data.Dataset.range(3, 9).map(lambda n: (tf.ones([n, 2]), tf.ones([n, 1])))
    small_model(jit_compile=True).fit(batches, verbose=0)  # here


@fault("unknown")
def same_arguments_in_new_graphs():
    f = traced()
    for _ in SIZES:
        with tf.Graph().as_default():
            f(tf.ones(1))  # here


@pytest.mark.parametrize(("program", "cause", "argument"), FAULTS)
def test_fault(program, cause, argument):
    with tf_retracing.record() as report:
        program()
    [finding] = report.findings
    assert finding.cause == cause
    assert argument is ... or finding.argument == argument  # Which Keras shows depends on its version.
    assert finding.source.endswith("# here")
    assert finding.seconds > 0


def test_two_pipelines_from_one_source_are_two_findings():
    with tf_retracing.record() as report:
        source = tf.data.Dataset.range(3).map(tf.abs)
        for _ in SIZES:
            training = source.map(tf.square)
            source.map(tf.negative)
            training.map(tf.sign)
    assert sorted(finding.traces for finding in report.findings) == [len(SIZES), 2 * len(SIZES)]


def test_loaded_saved_model(tmp_path):
    scaler = Scaler()
    scaler.scale.get_concrete_function(tf.TensorSpec([None]))
    tf.saved_model.save(scaler, str(tmp_path))
    with tf_retracing.record() as report:
        loaded = tf.saved_model.load(str(tmp_path))
        for n in SIZES:
            loaded.scale(ones(n))  # here
    [finding] = report.findings
    assert (finding.cause, finding.argument, finding.case) == ("shape", "values", "saved_model")
    assert finding.source.endswith("# here")


def test_a_function_that_joblib_sent_to_a_worker_keeps_its_file(tmp_path):
    source = "def work(f):\n    for n in range(6):\n        f(n)\n"
    (tmp_path / "search.py").write_text(source)
    sent = {"__name__": "__main__", "__file__": str(tmp_path / "search.py")}
    exec(compile(source, "<dynamic-code>", "exec"), sent)
    with tf_retracing.record() as report:
        sent["work"](traced())
    assert (report.findings[0].file, report.findings[0].source) == (sent["__file__"], "f(n)")


def installed_detector(folder, f):
    library = {"__name__": "faces.detector", "f": f}
    source = "def detect(images):\n    for image in images:\n        f(image)"
    exec(compile(source, str(folder / "site-packages" / "faces" / "detector.py"), "exec"), library)
    return library["detect"]


def test_installed_library(tmp_path):
    detect = installed_detector(tmp_path, traced())
    with tf_retracing.record() as report:
        detect([ones(n) for n in SIZES])  # here
    [finding] = report.findings
    assert finding.source.endswith("# here")
    assert "inside faces" in finding.reason


def test_a_library_that_calls_predict_is_not_mistaken_for_the_user(tmp_path):
    detect = installed_detector(tmp_path, functools.partial(small_model().predict, verbose=0))
    with tf_retracing.record() as report:
        detect([ones(1, 2) for _ in SIZES])
    [finding] = report.findings
    assert finding.fix.startswith("It is faces that calls predict().")


def test_caller_is_blamed_once_for_its_nested_functions():
    inner = tf.function(lambda x: x + 1, autograph=False)
    outer = tf.function(lambda batch: inner(batch), autograph=False)
    with tf_retracing.record() as report:
        for n in SIZES:
            outer(ones(n))
    [finding] = report.findings
    assert (finding.argument, finding.traces) == ("batch", 2 * len(SIZES))


def test_unchanged_arguments_are_not_mentioned():
    f = traced()
    with tf_retracing.record() as report:
        for n in SIZES:
            f({"ids": ones(n), "steady": ones(2)}, 7, scale=n > 5)
    assert report.findings == []  # Each setting of the flag has few graphs.
    with tf_retracing.record() as report:
        for n in SIZES:
            f({"ids": ones(n, 1), "steady": ones(2)}, 7, scale=True)
    assert report.findings[0].changes == ("x['ids']: shape (10,) → (3, 1) → (5, 1) → (6, 1) → … (7 in all)",)


def test_findings_are_ranked_by_time_and_memory():
    with tf_retracing.record() as report:
        second_argument()
        vectorized_map()
        keyword_only()
    seconds = [finding.seconds for finding in report.findings]
    assert len(seconds) == 3
    costs = [finding.seconds + finding.memory_bytes / BYTES_A_SECOND for finding in report.findings]
    assert costs == sorted(costs, reverse=True)
    assert sum(seconds) <= report.seconds


def positional(a, b=None, flag=False):
    return tf.zeros([])


@pytest.mark.parametrize(
    "arguments",
    [
        lambda n: (ones(n, 3),),
        lambda n: (np.ones((1,) * (n // 2)), ones(n)),
        lambda n: ({"b": [ones(n), (ones(2),)], "a": Batch(tf.ones(n), tf.ones(1))},),
        lambda n: (
            tf.ragged.constant([[1]] * n, row_splits_dtype=tf.int32),
            tf.sparse.from_dense(ones(n, 2)),
        ),
    ],
)
def test_suggested_signature_gives_one_trace(arguments):
    def call_all(f):
        for n in SIZES:
            f(*arguments(n))

    with tf_retracing.record() as report:
        call_all(tf.function(positional, autograph=False))
    [finding] = report.findings
    assert finding.input_signature in str(report)
    fixed = tf.function(positional, input_signature=eval(finding.input_signature), autograph=False)
    call_all(fixed)
    assert fixed.experimental_get_tracing_count() == 1


def test_no_signature_is_offered_where_it_would_change_a_python_argument():
    f = tf.function(positional, autograph=False)
    with tf_retracing.record() as report:
        for n in SIZES:
            f(ones(n), flag=True)
    assert report.findings[0].input_signature is None
    assert "reduce_retracing" in report.findings[0].fix
