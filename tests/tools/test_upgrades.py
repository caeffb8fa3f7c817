"""What "Across versions" says of a move from one TensorFlow version to another."""

import json
import re

import pytest

from tf_retracing.bench.catalog import find_case
from tf_retracing.bench.compare.intervals import Interval
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.text import ratio_within
from tools.figures import read_figures
from tools.paths import XLA_FLAGS
from tools.site import directives
from tools.site.builder import Builder
from tools.sources import Source, in_shared_rounds
from tools.stories import load_stories
from tools.studies.xla_flags import FLAGS
from tools.upgrades import paired_change

pytestmark = pytest.mark.usefixtures("in_root")
OLD, NEW = "2.15.1", "2.22.1"
TRACING = ["python_scalars", "batch_shapes", "function_in_loop", "python_objects"]
MACHINE = [1.0, 1.6, 0.8, 1.3, 1.1]  # Its speed in each round, which both sides of a pair meet.
JITTER = [1.0, 1.01, 0.99, 1.02, 0.98]


@pytest.fixture
def measure(write_result):
    def write(case, factor, *, traces=(8, 8), compiles=0, extra_bytes=0, **newer):
        bad = find_case(case).first_bad.name
        slower = [speed * jitter * factor for speed, jitter in zip(MACHINE, JITTER, strict=True)]
        sides = ((OLD, MACHINE, 0, {}), (NEW, slower, extra_bytes, newer))
        for count, (tensorflow, times, extra, options) in zip(traces, sides, strict=True):
            figures = {Metric.TRACES: count, Metric.XLA_COMPILES: compiles, Metric.COLD: times}
            figures |= {Metric.STEADY: [1e-9] * 5, Metric.MEMORY: [2e7 * jitter + extra for jitter in JITTER]}
            metrics = {metric.value: {bad: value} for metric, value in figures.items()}
            write_result(metrics, tensorflow=tensorflow, case=case, timing="paired", **options)

    return write


@pytest.fixture
def read(tmp_path):
    def text(directive="upgrade_picker()"):
        build = Builder([Source.load("Your run", tmp_path / "results")], load_stories(), page="versions.md")
        return re.sub(r"</?(?:strong|a|p|li|ul)\b[^>]*>", "", directives.call(directive, build))

    return text


@pytest.mark.parametrize(
    ("factors", "verdict"),
    [
        ([1.2, 1.22, 1.18, 1.21], "Tracing is slower on 2.22 than on 2.15. The time changes by +20%"),
        ([0.8, 0.81, 0.79, 0.8], "Tracing is faster on 2.22 than on 2.15."),
        ([1.3, 0.8, 1.1, 0.9], "Tracing shows no clear change from 2.15 to 2.22."),
        ([1.5, 1.5], "Too few cases"),
    ],
)
def test_the_answer_on_tracing_needs_cases_that_agree(measure, read, factors, verdict):
    for case, factor in zip(TRACING, factors, strict=False):
        measure(case, factor)
    assert verdict in read()


def test_fewer_traces_and_slower_compiles_are_not_taken_for_the_speed_of_tracing(measure, read):
    for case in TRACING[:3]:
        measure(case, 1)
    measure("rebuilt_model", 0.2, traces=(40, 8))
    measure("xla_shapes", 2, compiles=4)
    assert "over the 3 cases" in read()
    assert f"XLA's compiles take longer in: {load_stories()['xla_shapes'].title}." in read()
    assert len(re.findall(r"\+100% \(\+9\d to \+1\d\d\)", read())) == 1
    assert f"differ in: {load_stories()['rebuilt_model'].title}." in read()


def test_times_from_separate_runs_are_marked_as_noise_and_give_no_answer(measure, read):
    for case in TRACING:
        measure(case, 1.5, run="another")
    assert "Too few cases" in read()
    assert read().count('<span class="noise">≈ +47%</span>') == len(TRACING)
    assert "Memory shows" not in read()
    assert "slower" not in read('heat_map("bad")')
    assert "faster" not in read('heat_map("bad")')


def test_the_heat_map_tints_a_change_and_greys_noise(measure, read):
    measure("python_scalars", 2)
    measure("batch_shapes", 1.005)
    cells = re.findall(r'class="(\w+)"[^>]*>([^<]+)<', read('heat_map("bad")'))
    assert [cell for cell in cells if cell[0] != "noise"] == [("slower", "+100%")]


def test_memory_is_named_only_where_it_changed_by_much(measure, read):
    measure("python_scalars", 1, extra_bytes=5e7)
    measure("batch_shapes", 1, extra_bytes=1e5)
    assert f"Memory differs in: {load_stories()['python_scalars'].title}." in read()
    assert "<td>+50 MB</td>" in read()


def test_versions_are_set_side_by_side_only_in_the_rounds_that_all_had(write_result, tmp_path):
    for tensorflow, times in ((OLD, [1, 1, 1]), (NEW, [1, 1, 1, 5, 5, 5, 5])):
        write_result({"cold_s": {"tensor": times}}, tensorflow=tensorflow, timing="paired")
    results = Source.load("Your run", tmp_path / "results").timed(find_case("python_scalars"))
    assert [result.cell("tensor", Metric.COLD).value for result in in_shared_rounds(results)] == [1, 1]


def test_an_interval_s_ends_are_rounded_outwards():
    assert ratio_within(Interval(1.09, 1.15, 1.21)).endswith("(1.0 to 1.3)")


def test_compare_calls_the_slower_compiles_a_regression_in_time(cli):
    _, printed, _ = cli("compare", OLD, NEW, "--results", "results", "--format", "json")
    cases = {case["case"]: case for case in json.loads(printed)["cases"]}
    assert (cases["xla_shapes"]["counts"], cases["xla_shapes"]["time"]) == ("unchanged", "regression")


def test_what_the_page_says_of_xla_s_runtime_follows_from_its_figures():
    times = {(run["tensorflow"][:4], run["flag"]): run["seconds"] for run in read_figures(XLA_FLAGS)["runs"]}
    default, old_runtime, one_part = FLAGS

    def over_2_17(version, flag):
        return paired_change(times["2.17", default], times[version, flag]).interval

    assert over_2_17("2.18", default).low > 1.5
    assert over_2_17("2.18", old_runtime).holds(1)
    for version in ("2.19", "2.20"):
        assert 1 < over_2_17(version, old_runtime).estimate < over_2_17(version, default).low
    assert over_2_17("2.22", default).low > over_2_17("2.20", default).high
    for flag in (old_runtime, one_part):
        assert paired_change(times["2.22", default], times["2.22", flag]).factor > 0.95
