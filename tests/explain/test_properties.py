"""Signatures and blame are right for randomly generated calls and builds."""

import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tf_retracing.explain.builds import calls_of
from tf_retracing.explain.faults import judge_builds
from tf_retracing.explain.remedy.signature import input_signature
from tf_retracing.recorder import watch_builds
from tf_retracing.recording import Argument, Build, Function, Kind, ModelCall, Origin, Site

SHAPES = st.lists(st.integers(0, 3), max_size=3)


def tensors(kind, dtype):
    """Return a strategy for tensors of one kind and dtype, in any shape."""
    if kind == "ragged":
        return st.tuples(st.integers(1, 3), st.integers(1, 3)).map(
            lambda s: tf.RaggedTensor.from_tensor(tf.ones(s, dtype))
        )
    if kind == "sparse":
        return st.lists(st.integers(1, 3), min_size=1, max_size=2).map(
            lambda s: tf.sparse.from_dense(tf.ones(s, dtype))
        )
    return SHAPES.map(lambda shape: tf.ones(shape, dtype))


# Each value drawn here is itself a strategy, for the values of one parameter.
PARAMETERS = st.recursive(
    st.builds(tensors, st.sampled_from(["dense", "ragged", "sparse"]), st.sampled_from(["float32", "int64"])),
    lambda inner: st.one_of(
        st.lists(inner, min_size=1, max_size=2).map(lambda items: st.tuples(*items)),
        st.lists(inner, min_size=1, max_size=2).map(lambda items: st.tuples(*items).map(list)),
        st.dictionaries(st.text("a'\\\"é ", max_size=3), inner, min_size=1, max_size=2).map(
            st.fixed_dictionaries
        ),
    ),
    max_leaves=3,
)


@given(
    st.tuples(PARAMETERS, PARAMETERS).flatmap(lambda pair: st.lists(st.tuples(*pair), min_size=2, max_size=4))
)
def test_a_signature_accepts_every_call_that_it_came_from(calls):
    def body(x, y):
        return tf.zeros([])

    plain = tf.function(body, autograph=False)
    with watch_builds() as recording:
        for call in calls:
            plain(*call)
    signature = input_signature(recording.builds[0].function, calls_of(recording.builds))

    declared = tf.function(body, input_signature=eval(signature), autograph=False)
    for call in calls:
        declared(*call)
    assert declared.experimental_get_tracing_count() == 1


@st.composite
def recordings(draw):
    """Draw builds of a few functions, nested in and compiled from one another at random."""
    kinds = st.tuples(st.sampled_from("fg"), st.sampled_from(Origin))
    functions = [
        Function(name, (name,), origin) for name, origin in draw(st.lists(kinds, min_size=1, max_size=12))
    ]
    builds = []
    for index in range(draw(st.integers(5, 40))):
        function = draw(st.sampled_from(functions))
        x = Argument(Kind.TENSOR, "Tensor", shape=(draw(st.integers(1, 9)),), dtype="float32")
        model = draw(st.sampled_from([None, *range(6)]))
        call = None if model is None else ModelCall(model, "Model.fit", 1)
        is_first = all(build.function is not function for build in builds)
        arguments = Argument(Kind.CONTAINER, "call", children=(("x", x),))
        build = Build(function, index, Site("a.py", draw(st.integers(1, 2))), call, arguments, is_first)
        if builds and draw(st.booleans()):
            build.parent, build.xla_compiles = draw(st.sampled_from(builds)), draw(st.integers(0, 1))
        builds.append(build)
    return builds


@settings(max_examples=200)
@given(recordings(), st.booleans())
def test_each_build_is_blamed_at_most_once(builds, strict):
    blamed = [
        build.index
        for fault in judge_builds(builds, strict=strict).faults
        for build in fault.culprits + fault.followers
    ]
    assert sorted(blamed) == sorted(set(blamed))
