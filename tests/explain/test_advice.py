"""Each kind of advice, followed to the letter, keeps the output and ends the retracing."""

import re

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_retracing
from tf_retracing.explain.advice import advice_for
from tf_retracing.explain.causes import Cause
from tf_retracing.explain.faults import Fault
from tf_retracing.explain.remedy import remedy_for
from tf_retracing.recording import Build, Function, ModelCall, Origin

SIZES = (3, 5, 6, 7, 9, 10, 11)
X32, X64 = tf.range(12.0), tf.range(12.0, dtype=tf.float64)
RATES = [0.5, 0.25, 0.125] * 4


def diagnosed(program):
    with tf_retracing.record() as report:
        output = program()
    return output, report.findings[0]


def assert_cured(program, expected, traces=None):
    with tf_retracing.record() as report:
        output = program()
    assert (report.findings, report.notes) == ([], [])
    assert traces in (None, report.traces)
    for ours, theirs in zip(output, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


def divides(n):
    return X32 / n


def decays(n):
    return X32 * 0.99**n


def counts(n):
    return tf.range(12, dtype=tf.int64) + n


def slices(n):
    return tf.reduce_sum(X32[:n])


def in_double(n):
    return X64 * n


def shifted_in_double(n):
    return X64 / (1.0 + n)


def measures(n):
    return tf.strings.length(n)


def totals(n):
    return tf.reduce_sum(tf.strings.length(n))


def weighs(n):
    return X64[:2] * n


def sums_rows(n):
    return tf.reduce_sum(tf.ragged.constant(n) if isinstance(n, list) else n)


@pytest.mark.parametrize(
    ("body", "values"),
    [
        *((body, SIZES) for body in (divides, decays, counts, slices)),
        *((body, [1 / n for n in SIZES]) for body in (divides, in_double, shifted_in_double)),
        (measures, ["a" * n for n in SIZES]),
        (totals, [["a" * n] * n for n in SIZES]),
        (totals, [["a"] * n for n in SIZES]),
        (weighs, [[1 / n, 2 / n] for n in SIZES]),
    ],
)
def test_the_conversion_that_is_shown(body, values):
    plain = tf.function(body)
    expected, finding = diagnosed(lambda: [plain(n) for n in values])
    assert finding.argument == "n"
    conversion = re.search(r"tf\.constant\(.*?\)", finding.fix)[0]
    decorator = finding.fix.partition("\n@")[2] or "tf.function"
    fixed = eval(decorator)(body)
    assert_cured(lambda: [fixed(eval(conversion, {"tf": tf, "n": n})) for n in values], expected, traces=1)


def test_ragged_lists():
    values, plain = [[[1] * n, [n]] for n in SIZES], tf.function(sums_rows)
    expected, finding = diagnosed(lambda: [plain(n) for n in values])
    assert "tf.ragged.constant(n)" in finding.fix
    assert "reduce_retracing=True" in finding.fix
    fixed = tf.function(sums_rows, reduce_retracing=True)
    assert_cured(lambda: [fixed(tf.ragged.constant(n)) for n in values], expected)


def test_a_number_that_meets_two_dtypes():
    def mean_of_first(n):
        return tf.reduce_sum(X32[:n]) / n

    plain = tf.function(mean_of_first)
    expected, finding = diagnosed(lambda: [plain(n) for n in SIZES])
    assert "tf.constant(n, tf.int32). It also meets float32, so use tf.cast" in finding.fix
    fixed = tf.function(lambda n: tf.reduce_sum(X32[:n]) / tf.cast(n, tf.float32))
    assert_cured(lambda: [fixed(tf.constant(n, tf.int32)) for n in SIZES], expected, traces=1)


def test_an_index_into_a_list_is_not_converted():
    @tf.function
    def scale(n):
        return X32 * sum(RATES[:n])

    expected, finding = diagnosed(lambda: [scale(n) for n in SIZES])
    assert "tf.constant" not in finding.fix
    assert "before the call, and pass its result as a tensor" in finding.fix
    fixed = tf.function(lambda rate: X32 * rate)
    assert_cured(lambda: [fixed(tf.constant(sum(RATES[:n]))) for n in SIZES], expected, traces=1)


def test_a_size_under_xla():
    def total(n):
        return tf.reduce_sum(tf.range(n))

    compiled, fixed = tf.function(total, jit_compile=True), tf.function(total)
    expected, finding = diagnosed(lambda: [compiled(n) for n in SIZES])
    assert finding.fix.startswith("Pass a tensor: tf.constant(n, tf.int32). If n sets a size")
    assert finding.fix.endswith("turn jit_compile off.")
    assert_cured(lambda: [fixed(tf.constant(n, tf.int32)) for n in SIZES], expected, traces=1)


def test_recursion():
    @tf.function
    def grow(x, years):
        return x if years == 0 else 1.5 * grow(x, years - 1)

    def plain(x, years):
        return x if years == 0 else 1.5 * plain(x, years - 1)

    expected, finding = diagnosed(lambda: [grow(X32, 12)])
    assert (finding.argument, finding.traces) == ("years", 12)
    assert finding.fix.startswith("Move the recursion into a plain function")
    assert_cured(lambda: [tf.function(lambda x, years: plain(x, years))(X32, 12)], expected, traces=1)


def test_a_signature_with_its_static_size_replaced():
    source = "lambda x: tf.reduce_sum(x) / x.shape[1]"
    plain = tf.function(eval(source), autograph=False)
    expected, finding = diagnosed(lambda: [plain(tf.ones([2, n])) for n in SIZES])
    static, dynamic = re.search(r"in place of (\S+) use (\S+), cast", finding.fix).groups()
    edited = eval(source.replace(static, f"tf.cast({dynamic}, tf.float32)"))
    fixed = tf.function(edited, input_signature=eval(finding.input_signature), autograph=False)
    assert_cured(lambda: [fixed(tf.ones([2, n])) for n in SIZES], expected, traces=1)


def test_a_growing_list_is_blamed_whole_and_stacked():
    plain = tf.function(lambda rows: tf.reduce_sum(tf.concat(rows, 0)))
    calls = [[tf.ones(n)] * (1 + n % 3) for n in SIZES]
    expected, finding = diagnosed(lambda: [plain(rows) for rows in calls])
    assert (finding.argument, finding.cause) == ("rows", "structure")
    assert "tf.stack" in finding.fix
    fixed = tf.function(lambda rows: tf.reduce_sum(rows), input_signature=[tf.TensorSpec([None, None])])
    assert_cured(lambda: [fixed(tf.stack(rows)) for rows in calls], expected, traces=1)


def test_a_closure():
    score = tf.function(lambda density, *captured: density(X32, *captured))
    expected, finding = diagnosed(lambda: [score(lambda x, n=n: x - n) for n in SIZES])
    assert finding.fix.startswith("Define density once, and pass the values that it captures as tensor")

    def density(x, n):
        return x - n

    fresh = tf.function(score.python_function)
    assert_cured(lambda: [fresh(density, tf.constant(n, tf.float32)) for n in SIZES], expected, traces=1)


def test_a_zip():
    def dot(pairs):
        return sum([a * b for a, b in pairs])

    plain, fixed = tf.function(dot, autograph=False), tf.function(dot, autograph=False)
    columns = [([tf.constant(n)], [tf.constant(2)]) for n in SIZES]
    expected, finding = diagnosed(lambda: [plain(zip(*pair, strict=True)) for pair in columns])
    assert finding.fix.startswith("Pass list(pairs)")
    assert_cured(lambda: [fixed(list(zip(*pair, strict=True))) for pair in columns], expected, traces=1)


def test_a_zip_of_gradients_and_keras_variables():
    layer = tf.keras.layers.Dense(1, use_bias=False)
    layer.build((None, 1))

    def predict_after(pairs):
        return sum([variable - gradient for gradient, variable in pairs])

    plain = tf.function(predict_after, autograph=False)
    fixed = tf.function(lambda found: predict_after(zip(found, layer.weights, strict=True)), autograph=False)
    steps = [[tf.constant([[float(n)]])] for n in SIZES]
    expected, finding = diagnosed(lambda: [plain(zip(found, layer.weights, strict=True)) for found in steps])
    assert "pass the other items alone and zip inside the function" in finding.fix
    assert_cured(lambda: [fixed(found) for found in steps], expected, traces=1)


def test_a_config_object():
    class Config:
        def __init__(self, rate):
            self.rate = rate

    plain, fixed = tf.function(lambda config: X32 * config.rate), tf.function(lambda c: X32 * c["rate"])
    expected, finding = diagnosed(lambda: [plain(Config(1 / n)) for n in SIZES])
    assert finding.fix.startswith("Pass the values in config as tensors, in a tuple, a NamedTuple or a dict")
    assert_cured(lambda: [fixed({"rate": tf.constant(1 / n)}) for n in SIZES], expected, traces=1)


def new_model(loss="mse", units=1):
    layer = keras.layers.Dense(units, kernel_initializer=keras.initializers.Constant(0.1))
    model = keras.Sequential([keras.Input((2,)), layer])
    model.compile(keras.optimizers.SGD(0.001), loss)
    return model


BATCHES = [(np.full((2, 2), n, "float32"), np.array([[0.0], [1.0]])) for n in SIZES]


@pytest.mark.parametrize(
    "call",
    [
        "model.predict(x, verbose=0)",
        "model.evaluate(x, y, verbose=0)",
        "model.fit(x, y, verbose=0).history['loss'][0]",
    ],
)
def test_one_batch_in_a_loop(call):
    def run(*statements):
        model = new_model()
        return [[eval(code, {"model": model, "x": x, "y": y}) for code in statements][-1] for x, y in BATCHES]

    expected, finding = diagnosed(lambda: run(call))
    statements = re.findall(r"model\.\w+\(.*?\)", finding.fix)
    assert "_on_batch" in statements[-1]
    assert_cured(lambda: run(*statements), expected)


@pytest.mark.parametrize(
    ("version", "statements"),
    [
        ((2, 15), ["test_on_batch"]),
        ((3, 6), []),
        ((3, 14), ["reset_metrics", "test_on_batch"]),
        ((3, 15), ["test_on_batch"]),
    ],
)
def test_the_advice_on_evaluate_suits_the_keras(version, statements):
    call = ModelCall(1, "Model.evaluate", 1, version)
    build = Build(Function("pipeline", (), Origin.DATASET), 1, None, call, None, is_first=True)
    remedy = remedy_for(Fault(Cause.NEW_DATASET, [build], [], 7), build, [build])
    assert re.findall(r"model\.(\w+)", advice_for(remedy)) == statements


@pytest.mark.skipif(not keras.__version__.startswith("2"), reason="Keras 3 builds no dataset for it")
def test_class_weight():
    weights, plain, fixed = {0: 1.0, 1: 3.0}, new_model(), new_model()
    expected, finding = diagnosed(lambda: [plain.train_on_batch(*b, class_weight=weights) for b in BATCHES])
    assert "pass sample_weight" in finding.fix
    by_row = np.array([1.0, 3.0])
    assert_cured(lambda: [fixed.train_on_batch(*b, sample_weight=by_row) for b in BATCHES], expected)


def test_compiling_once_where_trainable_is_switched():
    def train(compiles_once):
        maker, judge = new_model(units=2), new_model()
        both = keras.Sequential([keras.Input((2,)), maker, judge])
        for step, batch in enumerate(BATCHES[:5]):
            for model in (judge, both):
                judge.trainable = model is judge
                if not (compiles_once and step):
                    model.compile(keras.optimizers.SGD(0.001), "mse")  # here
                model.train_on_batch(*batch)
        return maker.get_weights() + judge.get_weights()

    expected, finding = diagnosed(lambda: train(False))
    assert finding.made_at.endswith("# here")
    assert "keep the switches in the loop" in finding.fix
    assert_cured(lambda: train(True), expected)


def test_a_librarys_compile_is_one_finding_that_names_it(tmp_path):
    source = """
def timed(method):
    return lambda self: method(self)
class Solver:
    @timed
    def compile(self):
        def losses(x): return x + 1
        def step(x): return x * 2
        self.functions = [tf.function(body, autograph=False) for body in (losses, step)]
    def train(self, x):
        return [function(x) for function in self.functions]
"""
    library = {"__name__": "solvers", "tf": tf}
    exec(compile(source, str(tmp_path / "site-packages/solvers.py"), "exec"), library)

    def solve(compiles):
        solver, results = library["Solver"](), []
        for step in range(6):
            if step < compiles:
                solver.compile()
            results.append(solver.train(X32))
        return results

    with tf_retracing.record() as report:
        expected = solve(compiles=6)
    [finding] = report.findings
    assert (finding.traces, finding.made_at.split(": ")[-1]) == (12, "solver.compile()")
    assert finding.fix == "Each call to compile() makes new functions. Call it once, before the loop."
    assert_cured(lambda: solve(compiles=1), expected, traces=2)


def test_a_replaced_model_is_changed_in_place():
    def run(replace):
        model = new_model()
        act = tf.function(lambda x: model(x))
        first, better = act(BATCHES[0][0]), new_model()
        better.set_weights([2 * weight for weight in better.get_weights()])
        if replace:
            model = better
        else:
            model.set_weights(better.get_weights())
        return [act(BATCHES[0][0]) / first]

    wrong, finding = diagnosed(lambda: run(replace=True))
    assert wrong[0][0, 0] == 1
    assert finding.fix.startswith("Change model in place")
    assert_cured(lambda: run(replace=False), [2.0])


SCRIPTS = {
    "whale_calls.py": (
        "@tf.function\n",
        "@tf.function(input_signature=[batches.element_spec])\n",
        "element_spec",
    ),
    "pulse_encoder.py": ("--tf_xla_auto_jit=2 ", "", "Take --tf_xla_auto_jit out of TF_XLA_FLAGS"),
    "tide_gauge.py": (
        "(window, hour)\nj",
        "(window, tf.constant(hour, tf.int64))\nj",
        "tf.constant(hour, tf.int64)",
    ),
    "menu_matcher.py": (
        "tf.saved_model.load(folder)",
        "tf.function(tf.saved_model.load(folder), input_signature=[tf.TensorSpec([None], tf.string)])",
        "tf.function(f, input_signature=[tf.TensorSpec([None], tf.string)])",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("script", SCRIPTS)
def test_advice_on_a_whole_program(write, explain, request, script):
    old, new, advice = SCRIPTS[script]
    source = (request.path.parent / "programs" / script).read_text()
    write(source)
    before = explain("program.py")
    assert advice in before.report["findings"][0]["fix"]
    write(source.replace(old, new))
    after = explain("program.py")
    assert (after.stdout, after.report["findings"], after.report["is_complete"]) == (before.stdout, [], True)
