"""What a shared graph is found to assume, from a program's source and what its names stood for."""

import textwrap

import libcst as cst
import pytest

from tf_retracing.fix.safety import TracedSource, sharing_assumptions
from tf_retracing.fix.safety.traced import Piece
from tf_retracing.fix.source import Project
from tf_retracing.fix.source.file import find
from tf_retracing.recording.calls import Holds

HEAD = """
import numpy as np
import tensorflow as tf
rate, config, table = 0.1, {"lr": 1}, np.ones(3)

@tf.function
def step(x):
    return x * rate * config["lr"] * table * args.gain * model(x)
"""
NAMES = {"x": Holds.FLOATS, "config": Holds.CONTAINER, "table": Holds.ARRAY, "model": Holds.TENSORFLOW}
LOOP = "for n in range(9):\n    step(n)\n"


def assumptions(tmp_path, program, names=NAMES):
    (path := tmp_path / "program.py").write_text(program)
    file = Project().open(str(path))
    [step] = [each for each in find(file.module, cst.FunctionDef) if each.name.value == "step"]
    return sharing_assumptions(
        TracedSource([Piece(file, step, names)], [file], [], frozenset({"units"}), True)
    )


@pytest.mark.parametrize(
    "change",
    [
        "config['lr'] /= 10",
        "config.update(lr=2)",
        "config.pop('lr')",
        "table[0] = 2",
        "table.flat[0] = 2",
        "np.multiply(table, 2, out=table)",
        "view = table[:2]; view *= 2",
        "anneal(config)",
        "args.gain = 2",
        "setattr(args, 'gain', 2)",
        "model.layers[0].trainable = True",
        "model.layers[0].units = 2",
        "model.compile('sgd')",
        "tf.random.set_seed(1)",
        "global rate; rate = 2",
    ],
)
@pytest.mark.parametrize(
    ("template", "is_between_calls"),
    [
        ("def change():\n    {}\nchange()\n" + LOOP, False),
        (
            "def change():\n    {}\ndef main():\n    change()\n    step(1)\nmain()\n",
            False,
        ),
        ("def unused():\n    {}\n" + LOOP, False),
        ("def change():\n    {}\n" + LOOP + "    change()\n", True),
        ("def change():\n    {}\ndef train():\n    step(1)\ntrain()\nchange()\ntrain()\n", True),
        ("def train():\n    {}\n    step(1)\ntrain()\ntrain()\n", True),
        ("def change():\n    {}\nhooks = [change]\n" + LOOP, True),
        ("class Late:\n    def __init__(self):\n        {}\n" + LOOP + "    Late()\n", True),
        ("class Hook:\n    def on_epoch_end(self):\n        {}\nhook = Hook()\n" + LOOP, True),
    ],
    ids=[
        "first",
        "first in main",
        "never",
        "in the loop",
        "between",
        "each time",
        "stored",
        "made late",
        "callback",
    ],
)
def test_a_change_counts_if_it_can_come_between_two_calls(tmp_path, change, template, is_between_calls):
    found = assumptions(tmp_path, HEAD + template.format(change))
    assert bool(found) == is_between_calls, found


@pytest.mark.parametrize(
    ("line", "has_effect"),
    [
        ("print('tracing', x.shape)", False),
        ("parts = []; parts.append(x)", False),
        ("x = tf.nn.relu(x) * np.sqrt(2)", False),
        ("tf.print(x)", False),
        ("if x is None: raise ValueError(describe(x))", False),
        ("if x is None: print('empty')", True),
        ("seen.append(x)", True),
        ("alias = seen; alias.append(x)", True),
        ("step.calls += 1", True),
        ("x = x + np.random.rand()", True),
        ("x = x + next(counter)", True),
        ("x = x + time.time()", True),
        ("tf.io.gfile.makedirs('out')", True),
        ("tf.summary.write('loss', x, step=0)", True),
        ("x = x + tf.random.normal([], seed=1)", True),
    ],
)
def test_python_s_side_effects(tmp_path, line, has_effect):
    program = f"""
        import time
        import numpy as np
        import tensorflow as tf
        seen, counter = [], iter(range(9))

        @tf.function
        def step(x):
            x = x + 1
            {line}
            return x
    """
    assert bool(assumptions(tmp_path, textwrap.dedent(program), {"x": Holds.FLOATS})) == has_effect
