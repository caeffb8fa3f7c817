"""Short programs that take another path in their next run. Any edit that is safe must keep that run's output.

In each, `LATER` is false in the trial and true in the next run.
"""

import textwrap

import pytest

from tf_retracing.fix.edits import candidates_for
from tf_retracing.fix.source import Project

OPENING = """
import argparse, functools, sys
import numpy as np
import tensorflow as tf
LATER = len(sys.argv) > 1
"""
CLOSING = """
for n in range(9, 18):
    if LATER and n == 14:
        change()
    print(np.round(step(tf.range(n, dtype=tf.float32)).numpy(), 3))
"""
# Each defines `step`, and a `change` that the closing lines make between two calls.
CHANGES = {
    "a pattern rebinds a global": """
        gain = 1.0
        step = tf.function(lambda x: tf.reduce_sum(x) * gain)
        def change():
            global gain
            match ["gain", 2.0]:
                case ["gain", gain]:
                    pass
    """,
    "a walrus in a comprehension": """
        gain = 1.0
        step = tf.function(lambda x: tf.reduce_sum(x) * gain)
        def change():
            global gain
            [gain := value for value in (2.0,)]
    """,
    "an import rebinds a global": """
        gain = 1.0
        step = tf.function(lambda x: tf.reduce_sum(x) * gain)
        def change():
            global gain
            from math import tau as gain
    """,
    "an array that shares its memory": """
        raw = np.ones(3, "float32")
        gains = np.array(raw, copy=False)
        step = tf.function(lambda x: tf.reduce_sum(x) * gains)
        def change():
            raw[0] = 5
    """,
    "a constructor that runs again": """
        class Scale:
            def __init__(self):
                self.gain = tf.random.uniform([], 1, 2, seed=1)
            @tf.function
            def apply(self, x):
                return tf.reduce_sum(x) * self.gain
        class Resettable(Scale):
            def reset(self):
                super().__init__()
        tf.random.set_seed(0)
        scale = Resettable()
        def step(x):
            return scale.apply(x)
        def change():
            scale.reset()
    """,
    "a library sets an attribute": """
        class Scale:
            def __init__(self):
                self.gain = 1.0
            @tf.function
            def apply(self, x):
                return tf.reduce_sum(x) * self.gain
        scale = Scale()
        def step(x):
            return scale.apply(x)
        def change():
            parser = argparse.ArgumentParser()
            parser.add_argument("--gain", type=float)
            parser.parse_args(["--gain", "3"], namespace=scale)
    """,
    "a class attribute": """
        class Scale:
            gain = 1.0
            @tf.function
            def apply(self, x):
                return tf.reduce_sum(x) * self.gain
        scale = Scale()
        def step(x):
            return scale.apply(x)
        def change():
            Scale.gain += 1
    """,
    "a property": """
        class Scale:
            level = [1.0]
            @property
            def gain(self):
                return self.level[-1]
            @tf.function
            def apply(self, x):
                return tf.reduce_sum(x) * self.gain
        scale = Scale()
        def step(x):
            return scale.apply(x)
        def change():
            scale.level.append(2.0)
    """,
    "a helper is replaced": """
        def pool(x):
            return tf.reduce_sum(x)
        step = tf.function(lambda x: pool(x))
        def change():
            global pool
            pool = tf.reduce_max
    """,
    "a cached helper is cleared": """
        levels = iter([1.0, 2.0])
        @functools.cache
        def gain():
            return next(levels)
        step = tf.function(lambda x: tf.reduce_sum(x) * gain())
        def change():
            gain.cache_clear()
    """,
    "a closure's cell": """
        def make():
            gain = 1.0
            def bump():
                nonlocal gain
                gain += 1
            return bump, tf.function(lambda x: tf.reduce_sum(x) * gain)
        change, step = make()
    """,
    "a list inside a tuple": """
        gains = ([1.0], 2.0)
        step = tf.function(lambda x: tf.reduce_sum(x) * gains[0][0])
        def change():
            gains[0][0] = 3.0
    """,
    "a default that is the list": """
        gains = [1.0]
        step = tf.function(lambda x: tf.reduce_sum(x) * gains[-1])
        def change(held=gains):
            held.append(2.0)
    """,
    "a layer is added": """
        model = tf.keras.Sequential([tf.keras.Input((1,)), tf.keras.layers.Dense(1, None, True, "ones")])
        step = tf.function(lambda x: tf.reduce_sum(model(tf.reshape(x, [-1, 1]))))
        def change():
            model.add(tf.keras.layers.Activation("tanh"))
    """,
    "a layer is built again": """
        layer = tf.keras.layers.Dense(1, None, True, "ones")
        layer(tf.ones((1, 1)))
        step = tf.function(lambda x: tf.reduce_sum(layer(tf.reshape(x, [-1, 1]))))
        def change():
            layer.activation = tf.tanh
    """,
    "weights are set": """
        layer = tf.keras.layers.Dense(1, None, False, "ones")
        step = tf.function(lambda x: tf.reduce_sum(layer(tf.reshape(x, [-1, 1]))))
        def change():
            layer.set_weights([np.full((1, 1), 3.0)])
    """,
    "a variable is assigned": """
        gain = tf.Variable(1.0)
        step = tf.function(lambda x: tf.reduce_sum(x) * gain / len(x))
        def change():
            gain.assign(4.0)
    """,
}
PROGRAMS = {name: textwrap.dedent(text) + CLOSING for name, text in CHANGES.items()} | {
    "an empty batch": """
        @tf.function
        def mean(x):
            return tf.reduce_sum(x) / x.shape[0]
        print([float(mean(tf.ones(n))) for n in [*range(9, 16), *[0, 1] * LATER]])
    """,
    "an axis of one is squeezed": """
        @tf.function
        def flat(x):
            return tf.shape(tf.squeeze(x))
        print([flat(tf.ones((n, 3))).numpy().tolist() for n in [*range(9, 16), *[1] * LATER]])
    """,
    "a whole number past float32": """
        @tf.function
        def shift(x, offset):
            return x + offset
        for n in range(20, 27):
            print(shift(tf.constant(1, tf.int64), n + LATER * 2**60).numpy())
    """,
    "a float that float32 can't hold": """
        @tf.function
        def scale(x, factor):
            return x * factor
        for n in range(20, 27):
            print(scale(tf.constant(3.0, "float64" if LATER else "float32"), n / 7 + LATER * 1e60).numpy())
    """,
    "a number becomes a tensor": """
        @tf.function
        def scale(x, factor):
            return x * factor
        for n in range(20, 27):
            print(scale(tf.ones(2), tf.constant([n, 1.0]) if LATER else n / 2).numpy())
    """,
    "an infinity meets a zero": """
        @tf.function
        def weigh(x, weight):
            return x * weight
        for n in range(20, 27):
            print(weigh(tf.constant([1.0, -np.inf if LATER else 2.0]), 0.0 if LATER else n / 2).numpy())
    """,
    "an object that is read by key": """
        class Schedule:
            calls = 0
            def __getitem__(self, key):
                return 1.0 + self.calls
        def scale(x, settings):
            return x * settings["gain"]
        settings = Schedule() if LATER else {"gain": 1.0}
        for n in range(7):
            Schedule.calls = n
            print(float(tf.function(scale)(tf.ones([]), settings)))
    """,
    "an optimizer that is built late": """
        w = tf.Variable(1.0)
        optimizer = tf.keras.optimizers.Adam(0.1)
        def step(x, train):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(tf.square(x * w))
            if train:
                optimizer.apply_gradients([(tape.gradient(loss, w), w)])
            return loss
        for epoch in range(8):
            fast = tf.function(step)
            print(float(fast(tf.ones(3), LATER and epoch > 0)))
    """,
    "another axis": """
        AXIS = 0 if LATER else -1
        w = tf.ones((3, 1))
        @tf.function
        def attend(x):
            return tf.nn.softmax(tf.squeeze(tf.matmul(x, w)), axis=AXIS)
        for n in range(9, 17):
            print(np.round(attend(tf.ones((n, 3))).numpy()[0], 3))
    """,
    "a layer that is built late": """
        head = tf.keras.layers.Dense(1, kernel_initializer="ones")
        @tf.function
        def loss(x):
            total = tf.reduce_sum(x)
            for v in head.trainable_variables:
                total += tf.nn.l2_loss(v)
            return total
        for n in range(9, 18):
            if LATER and n == 14:
                head(tf.ones((1, 4)))
            print(float(loss(tf.ones(n))))
    """,
    "a NumPy integer in a shape": """
        @tf.function
        def rows(x, width):
            return tf.reduce_sum(x) + tf.zeros([x.shape[0], width])
        labels = np.array([0, 2, 1])
        width = labels.max() + 1 if LATER else 3
        for n in range(9, 17):
            print(rows(tf.ones(n), width).shape)
    """,
    "labels of float64": """
        layer = tf.keras.layers.Dense(1, None, False, "ones", dtype="float64")
        model = tf.keras.Sequential([tf.keras.Input((1,), dtype="float64"), layer])
        model.compile(loss="mae", metrics=["mse"])
        for n in range(8):
            x = np.full((2, 1), 1_700_000_000.0 * LATER + n)
            print(model.evaluate(x, x + 1, verbose=0))
    """,
    "equal numbers of other types": """
        def pad(x, value):
            return tf.fill(tf.shape(x), value)
        for value in ([0, 0.0, False, 1, 1.0] if LATER else [1] * 8):
            print(tf.function(pad)(tf.ones(2), value).numpy())
    """,
    "an option that can raise": """
        WIDTH = 0 if LATER else 4
        def total(x):
            return tf.reduce_sum(x)
        for n in range(8):
            if WIDTH:
                fast = tf.function(total, input_signature=[tf.TensorSpec([12 // WIDTH])])
                print(float(fast(tf.ones(12 // WIDTH))))
            else:
                print("no split")
    """,
    "a convolution of another rank": """
        k = tf.ones((2, 2, 1, 1))
        @tf.function
        def blur(x):
            return tf.reduce_sum(tf.nn.conv2d(x, k, 1, "SAME"))
        for n in range(9, 17):
            print(float(blur(tf.ones((n, 4, 4, 1)))))
        if LATER:
            print(float(blur(tf.ones((2, 3, 4, 4, 1)))))
    """,
    "a quotient that is rounded down": """
        @tf.function
        def bins(x, width):
            return tf.cast(tf.floor(x / width), tf.int32)
        for width in (range(40, 62) if LATER else range(2, 10)):
            print(width, bins(tf.constant([41.0, 47.0, 55.0, 61.0, 82.0]), width).numpy())
    """,
    "a string becomes an empty list": """
        @tf.function
        def size(text):
            return tf.reduce_sum(tf.strings.length(text))
        for line in ["a", "bb", "ccc", "dd d", "e e", "ff f", "g", ""]:
            print(int(size(line.split() if LATER else line)))
    """,
    "a number becomes ragged": """
        @tf.function
        def scale(x, factor):
            return x * factor
        for n in range(8):
            print(scale(tf.constant(2.0), tf.ragged.constant([[1.0], [2.0, 3.0]]) if LATER else n / 2))
    """,
    "a number becomes a variable": """
        count = tf.Variable(0.0)
        @tf.function
        def tick(x, at):
            count.assign_add(1.0)
            return x * at
        for n in range(8):
            print(float(tick(tf.ones([]), count if LATER else n / 2)))
    """,
    "a function on one line": """
        @tf.function
        def step(x): print("Tracing"); return tf.reduce_sum(x)
        for n in range(9, 17): print(float(step(tf.ones(n))))
    """,
    "predict on a model of float64": """
        dtype = "float64" if LATER else "float32"
        layer = tf.keras.layers.Dense(1, None, False, "ones", dtype=dtype)
        model = tf.keras.Sequential([tf.keras.Input((1,), dtype=dtype), layer])
        for n in range(7):
            print(model.predict(np.full((1, 1), 1_700_000_000.0 * LATER + n), verbose=0).tolist())
    """,
}

SAFE = (
    *("weights are set", "a variable is assigned", "an empty batch", "an axis of one is squeezed"),
    *("a whole number past float32", "a float that float32 can't hold", "a number becomes a tensor"),
    *("an infinity meets a zero", "predict on a model of float64", "labels of float64"),
    *("a string becomes an empty list", "a number becomes ragged", "a number becomes a variable"),
    "a function on one line",
)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_safe_edit_keeps_the_next_run(run, name):
    source = OPENING + textwrap.dedent(PROGRAMS[name])
    _, [problem] = run(source)
    safe = [candidate for candidate in candidates_for(problem, Project()) if not candidate.assumptions]
    assert bool(safe) == (name in SAFE)
    for candidate in safe:
        [edited] = candidate.sources.values()
        outputs = (run(text, "later")[0].replace("Tracing\n", "") for text in (edited.decode(), source))
        assert next(outputs) == next(outputs)
