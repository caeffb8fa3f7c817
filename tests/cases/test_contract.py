"""The one test that every variant of every discovered case must pass."""

import tempfile
from functools import cache, partial
from pathlib import Path

import pytest

from tf_retracing.bench.catalog import all_cases, find_case
from tf_retracing.bench.measure.passes import Skipped, Subject, count_pass, set_up
from tf_retracing.case import keras_at_least
from tf_retracing.recorder import watch_builds
from tools.stories import load_stories
from tools.workers import in_new_process

pytestmark = pytest.mark.usefixtures("in_root")
VARIANTS = [
    pytest.param(case, variant, id=f"{case.name}-{variant.name}", marks=pytest.mark.xdist_group(case.name))
    for case in all_cases().values()
    for variant in case.variants
]
REFERENCES = tempfile.TemporaryDirectory()
REAL_SIZE = 3  # Enough for each variant to meet the real model, and for a trap to go wrong.
# Batch normalization over three images amplifies rounding until no two variants' losses agree.
LARGER_REAL_SIZES = {"slow_first_step": 8}


@cache
def counts(case, name, size, workload="small"):
    return in_new_process(partial(count_pass, Subject(case, name, size, workload), Path(REFERENCES.name)))


@cache
def on_keras_3():
    return in_new_process(partial(keras_at_least, "3"))


def two_sizes(case):
    return case.sizes[0], case.default_size


def work(case, variant):
    """Traces and compiles at each of the two sizes."""
    passes = [counts(case, variant.name, size) for size in two_sizes(case)]
    return [found["traces"] + found["xla_compiles"] for found in passes]


def growth(case, variant):
    small, large = work(case, variant)
    return large - small


def grows_with_size(case, variant):
    return growth(case, variant) >= case.default_size - case.sizes[0]


def is_wrong(case, variant):
    return not counts(case, variant.name, case.default_size)["correct"]


def bad_variants(case):
    return [variant for variant in case.variants if variant.role == "bad"]


@pytest.mark.parametrize(("case", "variant"), VARIANTS)
def test_variant_keeps_its_contract(case, variant):
    try:
        passes = [counts(case, variant.name, size) for size in two_sizes(case)]
    except Skipped as skip:
        assert str(skip) == variant.skip_reason
        pytest.skip(str(skip))

    for found in passes:
        assert (found["traces"], found["xla_compiles"]) == found["declared_counts"]
        assert found["correct"] or not found["should_be_correct"]
    # At the smaller size a single run or model may leave nothing to go wrong.
    assert is_wrong(case, variant) == (not passes[-1]["should_be_correct"])

    if variant.role in ("fix", "baseline", "myth"):
        assert not is_wrong(case, variant)
    if case.calls:  # Its fault is one costly graph, which the next test checks.
        return
    if variant.role == "fix":
        assert any(
            is_wrong(case, bad) or work(case, variant)[1] < work(case, bad)[1] for bad in bad_variants(case)
        )
    if variant.role == "myth":
        assert grows_with_size(case, variant) or work(case, variant) == work(case, case.first_bad)
    if variant.raises:
        assert all(variant.raises in found["raised"] for found in passes)
    if variant.best and not is_wrong(case, case.first_bad):
        # A tie is possible: model_addition's fix traces once for each model, its bug once for each team.
        assert any(growth(case, variant) <= growth(case, bad) for bad in bad_variants(case))
    if variant == case.first_bad:
        # Speed-ups are taken over it, so it must have the fault, on the Keras that its page shows.
        has_symptom = grows_with_size(case, variant) or is_wrong(case, variant) or passes[-1]["warnings"] > 0
        assert has_symptom == (not (load_stories()[case.name].keras_2 and on_keras_3()))


def graph_contents(subject):
    """Return the operations and the bytes of constants in all the graphs of a cold pass."""
    _, variant, inputs = set_up(subject)
    with watch_builds() as recording:
        variant.prepare(inputs)()
    builds = recording.builds
    return sum(build.operations for build in builds), sum(build.constant_bytes for build in builds)


@pytest.mark.parametrize("name", [case.name for case in all_cases().values() if case.calls])
def test_a_costly_graph_grows_with_the_size_and_the_recommended_fix_builds_less(name):
    case = find_case(name)
    subjects = [Subject(case, case.first_bad.name, size) for size in two_sizes(case)]
    subjects.append(Subject(case, case.recommended.name, case.default_size))
    contents = [in_new_process(partial(graph_contents, subject)) for subject in subjects]
    assert any(bad > 1.5 * max(smaller, fixed) for smaller, bad, fixed in zip(*contents, strict=True))


@pytest.mark.slow
@pytest.mark.parametrize(("case", "variant"), [param for param in VARIANTS if param.values[0].real])
def test_variant_serves_the_real_model(case, variant):
    try:
        found = counts(case, variant.name, LARGER_REAL_SIZES.get(case.name, REAL_SIZE), "real")
    except Skipped as skip:
        assert str(skip) == variant.why_skipped("real")
        assert not variant.best
        pytest.skip(str(skip))
    assert found["correct"] == found["should_be_correct"]


@pytest.mark.xdist_group("rebuilt_model")
def test_rebuilt_model_reproduces_the_reported_message():
    case = find_case("rebuilt_model")
    messages = counts(case, case.first_bad.name, case.demo_size)["warning_messages"]
    assert any("6 out of the last 8 calls" in text and "make_predict_function" in text for text in messages)


@pytest.mark.xdist_group("optimizer_args")
def test_optimizer_args_quotes_the_real_keras_2_warning():
    if on_keras_3():
        pytest.skip("Keras 3 has no _update_step_xla")
    case = find_case("optimizer_args")
    message = counts(case, case.first_bad.name, case.default_size)["warning_messages"][0]
    page = Path("docs/cases/optimizer_args.md")
    assert message.partition(" at 0x")[0] in page.read_text(encoding="utf-8")
