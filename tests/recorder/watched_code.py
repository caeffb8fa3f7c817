"""Checks the reads that ReadWatch finds in ordinary code. It uses unittest, so any Python can run it."""

import sys
import types
import unittest

from tf_retracing.recorder.captures import ReadWatch, watcher_works

RATE = 0.5
SIZES = [4, 8, 16]
CONFIG = {"rate": 0.1, "depth": 2, 0: "first", "inner": {"width": 3}}
ag__ = types.SimpleNamespace(ld=lambda value: value, converted_call=lambda f, args, *_: f(*args))


class Layer:
    def __init__(self, rate):
        self.rate, self.table = rate, {"a": 1, "b": 2}

    def scaled(self, x):
        return x * self.rate


def reads_of(function, *arguments):
    watch = ReadWatch()
    with watch.collecting() as reads, watch.following():
        watch.remember(function)
        function(*arguments)
    return reads


class Reads(unittest.TestCase):
    def check(self, function, *arguments, finds):
        found = sorted(f"{read.name}={read.text}" for read in reads_of(function, *arguments))
        self.assertEqual(found, sorted(finds))

    def test_the_self_test(self):
        self.assertTrue(watcher_works())

    def test_a_global_and_a_closure(self):
        scale = 3
        self.check(lambda x: x * RATE * scale, 1, finds=["RATE=0.5", "scale=3"])

    def test_an_attribute_in_a_method(self):
        self.check(lambda layer: layer.scaled(2), Layer(0.2), finds=["self.rate=0.2"])

    def test_items(self):
        self.check(lambda: (SIZES[1], SIZES[-1]), finds=["SIZES[1]=8", "SIZES[-1]=16"])
        self.check(lambda: CONFIG["inner"]["width"], finds=["CONFIG['inner']['width']=3"])
        self.check(
            lambda: (CONFIG.get("rate"), CONFIG.get(0)), finds=["CONFIG['rate']=0.1", "CONFIG[0]='first'"]
        )

    def test_an_item_by_a_variable(self):
        self.check(lambda layer, key: layer.table[key], Layer(0), "b", finds=["layer.table['b']=2"])

    def test_two_locals_in_a_row_are_not_taken_for_one(self):
        self.check(lambda own, index: (SIZES, own[index]), [1, 2], 1, finds=["SIZES=[4, 8, 16]"])

    def test_arithmetic_is_not_taken_for_an_item(self):
        self.check(lambda: SIZES * 2, finds=["SIZES=[4, 8, 16]"])

    def test_a_slice_and_a_length(self):
        self.check(lambda: SIZES[1:], finds=["SIZES=[4, 8, 16]"])
        self.check(lambda: len(SIZES), finds=["len(SIZES)=3"])

    def test_every_turn_of_a_loop(self):
        layers = [Layer(0.1), Layer(0.2)]
        self.check(
            lambda layers: [layer.rate for layer in layers],
            layers,
            finds=["layer.rate=0.1", "layer.rate=0.2"],
        )

    def test_a_variable_that_may_be_unbound(self):
        def function(given):
            if given:
                layer = given
            return layer.rate

        self.check(function, Layer(0.3), finds=["layer.rate=0.3"])

    def test_code_as_autograph_writes_it(self):
        def function(layer):
            return ag__.ld(layer).rate * ag__.ld(SIZES)[0], ag__.converted_call(
                ag__.ld(len), (ag__.ld(SIZES),)
            )

        self.check(function, Layer(0.2), finds=["layer.rate=0.2", "SIZES[0]=4", "len(SIZES)=3"])

    def test_a_branch_that_is_not_taken(self):
        self.check(lambda x: RATE if x else 0, False, finds=[])

    def test_a_value_that_the_code_assigns(self):
        def function(layer):
            layer.rate = layer.rate * 1

        self.check(function, Layer(1), finds=[])

    def test_a_change_shows(self):
        layer = Layer(0.1)
        [read] = reads_of(layer.scaled, 1)
        self.assertIsNone(read.change())
        layer.rate = 0.2
        self.assertEqual(read.change(), "0.2")
        self.assertIsNone(sys.gettrace())


if __name__ == "__main__":
    unittest.main()
