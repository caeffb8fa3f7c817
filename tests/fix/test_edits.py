"""Each kind of edit, made from a real recording, is small and leaves the output alone."""

import runpy
import textwrap

import pytest

from tf_retracing.explain.diagnosis import find_problems
from tf_retracing.fix.edits import candidates_for
from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.source import Project
from tf_retracing.recorder import watch_builds
from tf_retracing.recording.calls import Observed

IMPORTS = "import math\nimport tempfile\nimport numpy as np\nimport tensorflow as tf\n"


def edits(problem):
    candidates = candidates_for(problem, Project())
    return [next(iter(candidate.sources.values())).decode() for candidate in candidates]


# A program, and the lines that one of its edits must have.
CURED = {
    "a size in a comparison and a division": (
        """
        @tf.function
        def summarise(x):
            n = x.shape[0]
            if n == 4:
                return tf.reduce_max(x)
            return tf.reduce_sum(x) / n
        print([round(float(summarise(tf.range(n, dtype=tf.float32))), 3) for n in range(2, 8)])
        """,
        [
            "@tf.function(input_signature=[tf.TensorSpec([None], tf.float32)])",
            "n = tf.shape(x)[0]",
            "if n == 4:",
        ],
    ),
    "a method, a helper and Python's maths": (
        """
        HEADS = 2
        def split(t):
            rows, width = t.shape
            return tf.reshape(t, [rows, HEADS, width // HEADS])
        class Attention(tf.Module):
            @tf.function
            def __call__(self, x):
                return tf.reduce_sum(split(x + tf.ones(x.shape, x.dtype))) / math.sqrt(x.shape[0])
        attend = Attention()
        print([round(float(attend(np.ones((n, 4)))), 6) for n in range(2, 8)])
        """,
        ["rows, width = tf.shape(t)[0], t.shape[1]", "tf.math.sqrt(tf.cast(tf.shape(x)[0], tf.float64))"],
    ),
    "sparse, under a decorator of several lines": (
        """
        @tf.function(
            autograph=True,  # Needed.
        )
        def total(m, training=False):
            return tf.sparse.reduce_sum(m)
        print([float(total(tf.sparse.from_dense(tf.eye(n, 9)))) for n in range(2, 8)])
        """,
        ["True,  # Needed.\n    input_signature=[tf.SparseTensorSpec([None, 9], tf.float32)],\n)"],
    ),
    "a setting that no signature can hold": (
        """
        @tf.function
        def pool(x, mode):
            return tf.reduce_sum(x) if mode == "sum" else tf.reduce_max(x)
        print([float(pool(tf.ones(n), "sum")) for n in range(2, 14)])
        """,
        ["@tf.function(reduce_retracing=True)"],
    ),
    "an integer that meets float64, by keyword": (
        """
        @tf.function
        def decay(x, step):
            return x * 0.9**step / (step + 1)
        print([round(float(decay(np.array(3.0), step=n)), 12) for n in range(8)])
        """,
        ["step=tf.constant(n, tf.float64)"],
    ),
    "an integer that both slices and divides": (
        """
        @tf.function
        def head_mean(x, k):
            return tf.reduce_sum(x[:k]) / k
        print([round(float(head_mean(tf.range(30.0), k)), 3) for k in range(11, 19)])
        """,
        ["tf.constant(k, tf.int32)", "x[:k]) / tf.cast(k, tf.float32)"],
    ),
    "a string, and a number inside a dict": (
        """
        count = tf.function(lambda text, options: tf.strings.length(text) * options["times"])
        for n in range(2, 9):
            print(f"{int(count(chr(97) * n, dict(times=n)))}")
        """,
        ["tf.constant(chr(97) * n, tf.string)", "times=tf.constant(n, tf.int32)"],
    ),
    "a list whose length varies": (
        """
        @tf.function
        def mean(ids):
            return tf.reduce_sum(tf.gather(tf.range(50.0), ids)) / len(ids)
        print([float(mean(list(range(20, 20 + n)))) for n in range(1, 8)])
        """,
        ["input_signature=[tf.TensorSpec([None], tf.int32)]", "tf.cast(len(ids), tf.float32)"],
    ),
    "dtypes": (
        """
        @tf.function
        def brightness(image):
            return tf.reduce_mean(tf.cast(image, tf.float32))
        for kind in ("uint8", "int32", "float32", "float64"):
            image = np.arange(4).astype(kind)
            print(float(brightness(image)))
        """,
        ["brightness(tf.cast(image, tf.float32))"],
    ),
    "a loaded model": (
        """
        module = tf.Module()
        module.length = tf.function(lambda texts: tf.reduce_sum(tf.strings.length(texts)))
        module.length.get_concrete_function(tf.TensorSpec([None], tf.string))
        def measure(texts):
            return int(loaded.length(texts))
        with tempfile.TemporaryDirectory() as folder:
            tf.saved_model.save(module, folder)
            loaded = tf.saved_model.load(folder)
        print([measure(tf.constant(["ab"] * n)) for n in range(1, 8)])
        """,
        ["    traced_length = tf.function(loaded.length, input_signature=", "int(traced_length(texts))"],
    ),
    "a model that is loaded again and again": (
        """
        module = tf.Module()
        module.double = tf.function(lambda x: 2 * x, input_signature=[tf.TensorSpec([])])
        with tempfile.TemporaryDirectory() as folder:
            tf.saved_model.save(module, folder)
            for n in range(7):
                loaded = tf.saved_model.load(folder)
                print(float(loaded.double(tf.constant(1.0 * n))))
        """,
        ["    loaded = tf.saved_model.load(folder)\n    for n in"],
    ),
    "a model that is compiled again and again": (
        """
        layer = tf.keras.layers.Dense(1, kernel_initializer="ones")
        model = tf.keras.Sequential([tf.keras.Input((1,)), layer])
        for n in range(7):
            model.compile("sgd", "mse")
            print(model.predict_on_batch(np.full((1, 1), n)))
        """,
        ['\nmodel.compile("sgd", "mse")\nfor n in'],
    ),
    "a nested function with a docstring": (
        """
        def estimate(x):
            # Least squares.
            @tf.function
            def slope(a):
                '''One line.

                Another.
                '''
                return tf.reduce_sum(a) * GAIN

            return float(slope(x))
        GAIN = 2
        print([estimate(tf.ones(2) * n) for n in range(6)])
        """,
        [
            "\n# Least squares.\n@tf.function\ndef slope(a):",
            "\n    Another.\n",
            "def estimate(x):\n    return",
        ],
    ),
    "a function and its wrapper in a loop": (
        """
        def main(gain):
            for n in range(6):
                def scale(x):
                    return x * gain
                traced = tf.function(scale)
                print(float(traced(tf.constant(1.0 * n))))
        main(3.0)
        """,
        ["\n    def scale(x):", "\n    traced = tf.function(scale)\n"],
    ),
    "a method wrapped on each call": (
        """
        class Robot:
            def __init__(self):
                self.gain = tf.Variable(2.0)
            def step(self, x):
                return x * self.gain
            def act(self, x):
                return tf.function(self.step)(x)
        robot = Robot()
        print([float(robot.act(tf.constant(1.0 * n))) for n in range(6)])
        """,
        ["        self._traced_step = tf.function(self.step)\n", "return self._traced_step(x)"],
    ),
    "a Jacobian": (
        """
        def slopes(x):
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = x * x
            return tape.jacobian(y, x)
        print([slopes(tf.ones(2) * n).numpy().tolist() for n in range(6)])
        """,
        ["@tf.function\ndef slopes(x):"],
    ),
    "a temporary object": (
        """
        class Settings:
            gain = 2.0
        @tf.function
        def scale(x, settings):
            return x * settings.gain
        for n in range(6):
            print(float(scale(tf.constant(1.0 * n), Settings())))
        """,
        ["fixed_settings = Settings()\nfor n in"],
    ),
    "a number in **kwargs": (
        """
        @tf.function
        def scale(x, rate=1.0, shift=0.0):
            return x * rate + shift
        for n in range(7):
            options = {"rate": n / 8, "shift": 2.0}
            print(float(scale(tf.ones([]), **(options or {}))), options)
        """,
        ['if name == "rate" else value for name, value in (options or {}).items()}'],
    ),
    "a number that a wrapper passes on": (
        """
        @tf.function
        def scale(x, rate):
            return x * rate
        def timed(*args, **kwargs):
            return scale(*args, **kwargs)
        for n in range(4):
            print(float(timed(tf.ones([]), n / 8)), float(timed(tf.ones([]), rate=n / 16 + 1)))
        """,
        ["if place == 1 else value for place, value in enumerate(args)]", "kwargs.items()}"],
    ),
    "a number that the function takes in **kwargs": (
        """
        @tf.function
        def scale(x, **settings):
            return x * settings["rate"]
        print([float(scale(np.array(3.0), rate=n / 7)) for n in range(7)])
        """,
        ["rate=tf.constant(n / 7, tf.float64)"],
    ),
    "predict with **kwargs": (
        """
        layer = tf.keras.layers.Dense(1, kernel_initializer="ones")
        model = tf.keras.Sequential([tf.keras.Input((1,)), layer])
        def score(*args, **kwargs):
            return model.predict(*args, **kwargs)
        print([score(np.full((2, 1), n / 2), verbose=0).tolist() for n in range(7)])
        print(score(np.ones((4, 1)), 1, verbose=0, steps=3).shape)
        """,
        ["quick_predict(model, *args, **kwargs)", "model.predict(x, *more, **options)"],
    ),
    "fit with use_ema": (
        """
        layer = tf.keras.layers.Dense(1, kernel_initializer="ones")
        model = tf.keras.Sequential([tf.keras.Input((1,)), layer])
        model.compile(tf.keras.optimizers.SGD(0.1, use_ema=True, ema_momentum=0.5), "mse")
        quiet = {"verbose": 0}
        for n in range(7):
            model.fit(np.full((2, 1), n / 7), np.zeros((2, 1)), **quiet)
        print([round(weight.item(), 5) for weight in model.get_weights()])
        """,
        ["model.optimizer.finalize_variable_values(model.trainable_weights)"],
    ),
    "a function that a helper wraps": (
        """
        def compiled(function):
            return tf.function(function, autograph=False)
        def double(x):
            return 2 * x
        for n in range(6):
            quick = compiled(double)
            print(float(quick(tf.constant(1.0 * n))))
        """,
        ["\nquick = compiled(double)\nfor n in"],
    ),
    "XLA in compile()": (
        """
        layer = tf.keras.layers.Dense(1, kernel_initializer="ones")
        model = tf.keras.Sequential([tf.keras.Input((None, 1)), layer])
        model.compile("sgd", "mse", jit_compile=True)
        print([model.predict_on_batch(np.ones((1, n, 1))).sum() for n in range(9, 24)])
        """,
        ['model.compile("sgd", "mse", jit_compile=False)'],
    ),
    "XLA on many shapes": (
        """
        @tf.function(jit_compile=True, input_signature=[tf.TensorSpec([None])])
        def total(x):
            return tf.reduce_sum(x)
        print([float(total(tf.ones(n))) for n in range(9, 15)])
        """,
        ["@tf.function(input_signature=[tf.TensorSpec([None])])"],
    ),
}
REFUSED = {
    "which can differ each time": """
        def run(scale):
            return tf.function(lambda x: x * scale)(tf.ones([]))
        [run(n) for n in range(6)]
    """,
    "It uses level": """
        def run():
            return tf.function(lambda x: x * level)(tf.ones([]))
        for level in range(6):
            run()
    """,
    "also means something else": """
        def double(x):
            return 3 * x
        def run(x):
            @tf.function
            def double(x):
                return 2 * x
            return double(x)
        [run(tf.ones([])) for n in range(6)]
    """,
    "indexes something of Python's": """
        GAINS = [0.5 + n for n in range(30)]
        @tf.function
        def scale(x, k):
            return x * GAINS[k]
        [scale(tf.ones([]), k) for k in range(11, 19)]
    """,
    "in place of a container": """
        total = tf.function(lambda rows: tf.add_n(rows))
        [total([tf.ones(2)] * n) for n in range(1, 7)]
    """,
}


@pytest.mark.parametrize("name", CURED)
def test_the_first_edit_cures_it_and_so_does_the_expected_one(run, name):
    program, expected = CURED[name]
    output, [problem] = run(IMPORTS + textwrap.dedent(program))
    found = edits(problem)
    matching = [text for text in found if all(lines in text for lines in expected)]
    assert matching, found
    for edited in {found[0], matching[0]}:
        assert run(edited) == (output, [])


@pytest.mark.parametrize("reason", REFUSED)
def test_there_is_no_edit_and_it_says_why(run, reason):
    _, [problem] = run(IMPORTS + textwrap.dedent(REFUSED[reason]))
    with pytest.raises(NoEditError, match=reason):
        edits(problem)


def test_evaluate_keeps_its_values_and_their_types_on_this_keras(run):
    program = """
        layer = tf.keras.layers.Dense(1, kernel_initializer="ones")
        model = tf.keras.Sequential([tf.keras.Input((1,)), layer])
        model.compile("sgd", "mse")
        for n in range(7):
            loss = model.evaluate(np.full((2, 1), n / 2), np.zeros((2, 1)), verbose=0)
            print([loss])
    """
    output, [problem] = run(IMPORTS + textwrap.dedent(program))
    [edited] = edits(problem)
    assert "quick_evaluate(model, np.full((2, 1), n / 2), np.zeros((2, 1)), verbose=0)" in edited
    assert run(edited) == (output, [])


def test_a_licence_is_no_sign_of_a_distribution_strategy(run):
    program = """
        # You may use, copy and distribute it.
        '''It needs no MirroredStrategy.'''
        model = tf.keras.Sequential([tf.keras.Input((1,)), tf.keras.layers.Dense(1)])
        for n in range(7):
            model.predict(np.ones((2, 1)), verbose=0)
    """
    _, [problem] = run(IMPORTS + textwrap.dedent(program))
    assert [candidate.assumptions for candidate in candidates_for(problem, Project())] == [()]


def test_fit_on_one_batch_trains_to_the_same_weights(run):
    program = """
        layer = tf.keras.layers.Dense(1, kernel_initializer="ones")
        model = tf.keras.Sequential([tf.keras.Input((1,)), layer])
        model.compile("sgd", "mse")
        for n in range(7):
            model.fit(np.full((2, 1), n / 7), np.zeros((2, 1)), verbose=0)
        print([round(weight.item(), 5) for weight in model.get_weights()])
    """
    output, [problem] = run(IMPORTS + textwrap.dedent(program))
    [edited] = edits(problem)
    assert "quick_fit(model, np.full((2, 1), n / 7), np.zeros((2, 1)), verbose=0)" in edited
    assert run(edited) == (output, [])


def test_fit_on_one_batch_still_gives_its_history(run):
    program = """
        layer = tf.keras.layers.Dense(1, kernel_initializer="ones")
        model = tf.keras.Sequential([tf.keras.Input((1,)), layer])
        model.compile("sgd", "mse", metrics=["mae"])
        for n in range(7):
            result = model.fit(np.full((2, 1), n / 7), np.zeros((2, 1)), verbose=0)
            print(result.epoch, sorted(result.history.items()))
    """
    output, [problem] = run(IMPORTS + textwrap.dedent(program))
    [edited] = edits(problem)
    assert run(edited) == (output, [])


def test_a_run_that_was_cut_short_gets_no_signature_for_later_shapes_to_break(tmp_path):
    (path := tmp_path / "cut.py").write_text(IMPORTS + textwrap.dedent(next(iter(CURED.values()))[0]))
    with watch_builds() as recording:
        runpy.run_path(str(path))
    [problem] = find_problems([recording], Observed(is_partial=True))
    assert all("reduce_retracing=True" in text and "input_signature" not in text for text in edits(problem))
