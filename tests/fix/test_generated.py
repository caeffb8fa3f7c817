"""Crosses kinds of captured state, ways of changing it and kinds of edit. A safe edit keeps the next run.

The methods come from `dir()`, so they include those that `fix` has never heard of. Each program changes its
state only after more steps than the trial takes.
"""

import collections
import contextlib
import random
import textwrap
from typing import NamedTuple

import libcst as cst
import numpy as np
import pytest
import tensorflow as tf

from tf_retracing.fix.edits import candidates_for
from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.safety import Program, sharing_assumptions
from tf_retracing.fix.source import Project

SEED, TRIAL_STEPS, NEXT_STEPS = 25, "7", "11"
ARGUMENTS = ("", "0", "'a'", "0, 9.0", "(1, 1)", "[9.0]", "{'a': 9.0}", "{9.0}", "np.array([[9.0], [5.0]])")


class State(NamedTuple):
    made: str
    read: str
    may_be_safe: bool = False  # If the program never changes it.


def preprocessing_layer(call, data="tf.ones((1, 1))"):
    return State(f"tf.keras.layers.{call}", f"tf.reduce_sum(tf.cast(state({data}), tf.float32))")


STATES = {
    "list": State("[3.0, 2.0, 1.0]", "state[0]", True),
    "dict": State("{'a': 3.0, 'b': 2.0}", "state.get('a', 1.0)", True),
    "tuple": State("(3.0, 2.0)", "state[0]", True),
    "array": State("np.array([3.0, 2.0], 'float32')", "tf.reduce_sum(state[:1])", True),
    "variable": State("tf.Variable([3.0, 2.0])", "state[0]", True),
    "dense": State("tf.keras.layers.Dense(1, None, True, 'ones')", "state(tf.ones((1, 1)))[0, 0]", True),
    "nested list": State("[[3.0], [2.0]]", "state[0][0]"),
    "set": State("{3.0, 2.0}", "len(state)"),
    "deque": State("collections.deque([3.0, 2.0, 1.0])", "state[0]"),
    "ordered dict": State("collections.OrderedDict(a=3.0, b=2.0)", "len(state)"),
    "counter": State("collections.Counter(a=3)", "state['a']"),
    "bytearray": State("bytearray(b'ab')", "state[0]"),
    "normalization": preprocessing_layer("Normalization(axis=None)"),
    "discretization": preprocessing_layer("Discretization([0.5])"),
    "rescaling": preprocessing_layer("Rescaling(2.0)"),
    "hashing": preprocessing_layer("Hashing(9)", "tf.constant([4])"),
    "integer lookup": preprocessing_layer("IntegerLookup(vocabulary=[4])", "tf.constant([4])"),
    "string lookup": preprocessing_layer("StringLookup(vocabulary=['a'])", "tf.constant(['a'])"),
    "text": preprocessing_layer("TextVectorization(vocabulary=['a'])", "tf.constant(['a'])"),
}
# Each has the function's decorator and parameters, what it multiplies the state by, and its call.
EDITS = {
    "shape": ("@tf.function\ndef step(x):", "tf.reduce_sum(x)", "step(tf.ones(n + 9))"),
    "number": ("@tf.function\ndef step(x, rate):", "(x * rate)", "step(tf.ones([]), n / 2 + 20)"),
    "wrapped once": ("def step(x):", "x", "tf.function(step)(tf.ones([]))"),
}
WAYS_TO_CALL = (
    "state.{call}",
    "alias = state\nalias.{call}",
    "def change(held):\n    held.{call}\nchange(state)",
    "def fetch():\n    return state\nfetch().{call}",
    "for held in [state]:\n    held.{call}",
    "method = state.{method}\nmethod({arguments})",
    "type(state).{method}(state, {arguments})",
    "getattr(state, '{method}')({arguments})",
    "globals()['state'].{call}",
    "(state or [0]).{call}",
)
STATEMENTS = (
    *("state = {made}", "state[0] = 9.0", "state['a'] = 9.0", "state[0] += 1", "del state[0]", "state *= 2"),
    *("state[0][0] = 9.0", "view = state[:1]\nview *= 2", "np.multiply(state, 2, out=state)"),
    *("state.flat[0] = 9.0", "state.T[0] = 9.0", "state.activation = tf.tanh", "state.scale = 9.0"),
    *("random.Random(0).shuffle(state)", "print(state)", "copy = state + state", "size = len(state)"),
)
PROGRAM = """
import collections, random, sys
import numpy as np
import tensorflow as tf
state = {made}
{read}

{header}
    return {factor} * {read}

for n in range(int(sys.argv[1])):
    if n == 8:
{change}
    print(round(float({call}), 3))
"""


def fresh(state):
    names = {"collections": collections, "np": np, "tf": tf, "random": random}
    exec(f"state = {state.made}\n{state.read}", names)
    return names


def runs(statement, state):
    with contextlib.suppress(Exception):
        exec(f"{statement}\n{state.read}", fresh(state))
        return True
    return False


def changes(state, generator):
    """Yield each statement, and each method called directly and in one other way."""
    yield from (statement.format(made=state.made) for statement in STATEMENTS)
    held = fresh(state)["state"]
    for method in (name for name in dir(held) if callable(getattr(type(held), name, None))):
        for way in (WAYS_TO_CALL[0], *generator.sample(WAYS_TO_CALL[1:], not method.startswith("_"))):
            yield way.format(method=method, call=f"{method}({{}})", arguments="{}")


def program(state, edit, change):
    header, factor, call = EDITS[edit]
    change = textwrap.indent(change, " " * 8)
    return PROGRAM.format(**state._asdict(), header=header, factor=factor, call=call, change=change)


def is_understood(write, source):
    """Return whether the source alone leaves an edit a chance to be safe, which takes no run to find out."""
    parsed = Program([str(write(source, "parsed.py"))], Project())
    return not sharing_assumptions(parsed, next(parsed.nodes(cst.Decorator)).decorator, None)


def safe_edits(run, source):
    _, problems = run(source, TRIAL_STEPS)
    with contextlib.suppress(NoEditError):
        candidates = [candidate for problem in problems for candidate in candidates_for(problem, Project())]
        return [edit for found in candidates if not found.assumptions for edit in found.sources.values()]
    return []


@pytest.mark.parametrize("name", STATES)
def test_a_safe_edit_keeps_the_next_run_however_the_state_changes(run, write, name):
    state, generator = STATES[name], random.Random(SEED)
    if not is_understood(write, program(state, "shape", "pass")):
        assert not state.may_be_safe  # No change could then make an edit safe.
        for edit in EDITS:
            change = generator.choice(list(changes(state, generator))).replace("{}", "")
            assert safe_edits(run, program(state, edit, change)) == []
        return
    assert state.may_be_safe
    for edit in EDITS:
        assert safe_edits(run, program(state, edit, "pass")), edit
    is_mutable = name not in ("tuple", "variable")
    possible = list(changes(state, generator))
    # Every change to an immutable value or a variable is understood, so only a sample of those is run.
    for change in possible if is_mutable else generator.sample(possible, 12):
        if not is_understood(write, program(state, "shape", change.replace("{}", ""))):
            continue
        forms = (change.replace("{}", arguments) for arguments in ARGUMENTS)
        if working := next((form for form in forms if runs(form, state)), None):
            source = program(state, generator.choice(list(EDITS)), working)
            for edited in safe_edits(run, source):
                assert run(edited.decode(), NEXT_STEPS)[0] == run(source, NEXT_STEPS)[0], source
