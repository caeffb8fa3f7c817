"""The rule for the badge, and every badge against the committed results."""

import pytest

from tf_retracing.bench.catalog import all_cases, find_case
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import CaseResult, Cell
from tf_retracing.recording.phases import BUILDING
from tools.break_even import trades
from tools.recommendation import A_TIE, deserving
from tools.stories import load_stories


def result(times, wrong=()):
    cells = {(name, Metric.COLD): Cell.of([time]) for name, time in times.items()}
    cells |= {(name, Metric.CORRECT): Cell.of([name not in wrong]) for name in times}
    return CaseResult("batch_shapes", 1, "", cells=cells)


@pytest.mark.parametrize(
    ("times", "wrong", "winner"),
    [
        ({"input_signature": 1.2, "buckets": 1}, [], "input_signature"),
        ({"input_signature": 1.3, "buckets": 1}, [], "buckets"),
        ({"input_signature": 1, "buckets": 2}, ["input_signature"], "buckets"),
        ({"input_signature": 2, "buckets": 1}, ["buckets"], "input_signature"),
        ({"input_signature": 11, "buckets": 9.5}, [], "buckets"),
        ({"input_signature": 1.1, "eager": 1}, [], "eager"),
        ({"input_signature": 1, "eager": 1.1}, [], "input_signature"),
    ],
)
def test_the_rule(times, wrong, winner):
    times = {"bare": 10, **times}
    assert deserving(find_case("batch_shapes"), result(times), result(times, wrong)).name == winner


@pytest.mark.parametrize(
    ("simplest", "winner"), [([1.2, 1.3, 1.4], "input_signature"), ([1.3, 1.301, 1.299], "buckets")]
)
def test_noise_does_not_move_a_badge(simplest, winner):
    real = result({"bare": 10, "input_signature": 1, "buckets": 1})
    for name, samples in (("bare", [10] * 3), ("input_signature", simplest), ("buckets", [1] * 3)):
        real.cells[name, Metric.COLD] = Cell.of(samples)
    real.runtime["timing"] = "paired"
    assert deserving(find_case("batch_shapes"), real, real).name == winner


@pytest.mark.parametrize("case", all_cases().values(), ids=lambda case: case.name)
def test_the_badge_follows_from_the_committed_results(case, reference, in_root):
    headline, *others = reference.shown(case, load_stories()[case.name])
    assert (headline.real is None) == (case.real is None)
    assert deserving(case, headline.small, headline.real) == case.recommended
    for measured in (headline, *others):
        assert measured.real is None or measured.real.recommended_speed_up(case) >= 1


@pytest.mark.parametrize("name", [case.name for case in all_cases().values() if case.calls])
def test_where_counts_cannot_tell_a_fix_from_a_myth_the_committed_times_do(name, reference, in_root):
    case = find_case(name)
    measured = reference.headline(case, load_stories()[name])
    for variant in case.variants:
        result = measured.small if variant.skip_real else measured.real
        if variant.role == "fix":
            assert trades(case, result)[variant.name].saving.low > 0, variant.name
        if variant.role == "myth":
            assert result.speed_up_interval(case, variant.name).low <= A_TIE, variant.name


@pytest.mark.parametrize("name", [case.name for case in all_cases().values() if case.calls])
def test_the_committed_phases_show_that_the_recommended_fix_builds_for_less_time(name, reference, in_root):
    case = find_case(name)
    for result in reference.headline(case, load_stories()[name]).workloads:
        bad, fix = (result.cell(variant.name, Metric.COLD) for variant in (case.first_bad, case.recommended))
        assert sum(bad.phases.values()) == pytest.approx(bad.value)
        assert sum(bad.phases[phase] - fix.phases[phase] for phase in BUILDING) > 0
