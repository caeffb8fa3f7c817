"""What "Across versions" says of a move from one TensorFlow version to another."""

import json
import re

import pytest

from tf_retracing.bench.catalog import all_cases, find_case
from tf_retracing.bench.compare.intervals import Interval
from tf_retracing.bench.results import paired_change
from tf_retracing.bench.text import ratio_within
from tools.figures import read_figures
from tools.paths import XLA_FLAGS
from tools.site import directives
from tools.site.builder import Builder
from tools.sources import Source
from tools.stories import load_stories
from tools.studies.xla_flags import FLAGS

pytestmark = pytest.mark.usefixtures("in_root")
OLD, NEW = "2.15.1", "2.22.1"


@pytest.fixture
def count(write_result):
    """Write the millions of instructions of a case's bad variant on a version, by phase."""

    def write(case, tensorflow, traces=8, **millions):
        bad = find_case(case).first_bad.name
        figures = {
            "traces": traces,
            "instructions": [1e6 * sum(millions.values())],
            "steady_instructions": [16e6],
        }
        metrics = {metric: {bad: value} for metric, value in figures.items()}
        write_result(metrics, tensorflow=tensorflow, case=case, phases={bad: millions})

    return write


@pytest.fixture
def read(tmp_path):
    def text(directive="upgrade_picker()"):
        build = Builder([Source.load("Your run", tmp_path / "results")], load_stories(), page="versions.md")
        return re.sub(r"</?(?:strong|a|p|li|ul)\b[^>]*>", "", directives.call(directive, build))

    return text


@pytest.mark.parametrize(
    ("tracing", "answer"),
    [
        (120, "Tracing runs 20% more instructions on 2.22 than on 2.15."),
        (80, "Tracing runs 20% fewer instructions on 2.22 than on 2.15."),
        (300, "Tracing runs 3.0× as many instructions on 2.22 as on 2.15."),
        (103, "Tracing runs as many instructions on 2.22 as on 2.15, within 5%."),
    ],
)
def test_the_answer_on_tracing(count, read, tracing, answer):
    count("python_scalars", OLD, tracing=100)
    count("python_scalars", NEW, tracing=tracing)
    assert answer in read()


def test_fewer_traces_and_costlier_compiles_are_not_taken_for_the_cost_of_tracing(count, read):
    for version, traces, xla in ((OLD, 40, 100), (NEW, 8, 300)):
        count("rebuilt_model", version, traces, tracing=10 * traces)
        count("xla_shapes", version, tracing=100, xla=xla)
    assert "Tracing runs as many" in read()
    assert "Other phases change: Compiling with XLA +200%." in read()
    assert "<td>+100%</td><td>Compiling with XLA</td>" in read()
    assert f"differ in: {load_stories()['rebuilt_model'].title}." in read()


def test_times_from_separate_runs_give_no_answer(write_result, read):
    for version, seconds in ((OLD, 1), (NEW, 3)):
        write_result({"cold_s": {"python_float": [seconds] * 3}}, tensorflow=version)
    assert "Tracing can't be compared" in read()
    assert "%" not in read()
    assert read('heat_map("bad")').startswith("Not measured")


def test_a_large_step_is_listed_under_its_release_and_its_case(count, read):
    for version, xla in ((OLD, 100), ("2.18.1", 250), (NEW, 260)):
        count("xla_shapes", version, tracing=100, xla=xla)
        count("keras_xla", version, tracing=100, xla=200)
    [row] = re.findall(r"^\| 2\..*", read("phases_over_releases()"), re.MULTILINE)
    assert row.startswith("| 2.15&nbsp;→&nbsp;2.18 | Compiling with XLA | +50% | ")
    assert load_stories()["xla_shapes"].title in row


def test_one_case_on_an_extra_version_leaves_the_others_in_the_sum(count, read):
    for case in ("python_scalars", "batch_shapes", "xla_shapes"):
        for version in (OLD, NEW):
            count(case, version, tracing=100)
    count("xla_shapes", "2.18.1", tracing=100)
    assert "The sum over 3 variants." in read("phases_over_releases()")


def test_a_compile_s_estimated_share_of_running_is_no_step(count, read, write_result):
    for version, running in ((OLD, 10), (NEW, 30)):
        count("xla_shapes", version, xla=1000, running=running)
        write_result({"xla_compiles": {"jit_each_length": 4}}, tensorflow=version, case="xla_shapes")
    assert "No phase took a large step." in read("phases_over_releases()")


def test_the_heat_map_tints_only_a_change_beyond_the_threshold(count, read):
    for case, tracing in (("python_scalars", 200), ("batch_shapes", 101)):
        count(case, OLD, tracing=100)
        count(case, NEW, tracing=tracing)
    cells = re.findall(r'class="(\w+)"[^>]*>([^<]+)<', read('heat_map("bad")'))
    assert sorted(cells) == [("noise", "+1%"), ("slower", "+100%")]


def test_one_trace_is_what_a_cold_call_costs_beyond_a_cache_hit(count, read):
    for version in (OLD, NEW):
        count("python_scalars", version, tracing=816)
    assert "One trace takes **50 million instructions on 2.22**" in read(
        'unit_cost("python_scalars", "trace")'
    )


def test_an_interval_s_ends_are_rounded_outwards():
    assert ratio_within(Interval(1.09, 1.15, 1.21)).endswith("(1.0 to 1.3)")


@pytest.mark.parametrize("old", [OLD, "2.21"])
def test_the_reference_gives_nine_small_cases_in_ten_a_verdict(cli, old):
    _, printed, _ = cli("compare", old, NEW, "--results", "results", "--json")
    defaults = {(case.name, "small", case.default_size) for case in all_cases().values()}
    found = (
        case
        for case in json.loads(printed)["cases"]
        if (case["case"], case["workload"], case["size"]) in defaults
    )
    settled = sum(case["verdict"] in ("regression", "improvement", "unchanged") for case in found)
    assert settled >= 0.9 * len(defaults)


def test_compare_blames_xla_s_compiler_and_fits_on_one_screen(cli):
    _, printed, _ = cli("compare", OLD, NEW, "--results", "results")
    assert re.search(
        r"^regression +xla_shapes +runs .* instructions .* XLA's compiler$", printed, re.MULTILINE
    )
    assert len(printed.splitlines()) <= 40


def test_what_the_page_says_of_xla_s_runtime_follows_from_its_figures():
    times = {(run["tensorflow"][:4], run["flag"]): run["seconds"] for run in read_figures(XLA_FLAGS)["runs"]}
    default, old_runtime, one_part = FLAGS

    def over_2_17(version, flag):
        return paired_change(times["2.17", default], times[version, flag])

    assert over_2_17("2.18", default).low > 1.5
    assert over_2_17("2.18", old_runtime).holds(1)
    for version in ("2.19", "2.20"):
        assert 1 < over_2_17(version, old_runtime).estimate < over_2_17(version, default).low
    assert over_2_17("2.22", default).low > over_2_17("2.20", default).high
    for flag in (old_runtime, one_part):
        assert paired_change(times["2.22", default], times["2.22", flag]).estimate > 0.95
