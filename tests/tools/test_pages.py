"""The generators, without building the site."""

import json
import math
import re
from pathlib import Path

import pytest
import yaml

from tf_retracing.bench.asv.files import load_results
from tf_retracing.bench.catalog import all_cases, find_case
from tf_retracing.bench.compare.judge import (
    INSTRUCTIONS_TOLERANCE,
    PYTHON_CALLS_TOLERANCE,
    XLA_INSTRUCTIONS_TOLERANCE,
)
from tf_retracing.errors import UsageError
from tools.paths import INSTRUCTION_NOISE, NOISE, REFERENCE_RESULTS
from tools.site import directives, readme
from tools.site.bar_charts import cold_times
from tools.site.before_after import changed_lines
from tools.site.builder import Builder
from tools.sources import Source, load_sources
from tools.stories import Story, load_stories

pytestmark = pytest.mark.usefixtures("in_root")
MYTHS = "Advice that doesn't work"
SECTIONS = ["What it gains", "Why it happens", "Fixes", MYTHS, "Measurements", "Reproduce it"]
FIX = find_case("python_scalars").recommended.name


@pytest.fixture
def expand(tmp_path):
    def run(directive, case="python_scalars", **front_matter):
        source = Source.load("Your run", tmp_path / "results")
        build = Builder([source], {case: Story(case, **front_matter)}, page=f"cases/{case}.md")
        return directives.call(directive, build)

    return run


@pytest.mark.parametrize("case", all_cases().values(), ids=lambda case: case.name)
def test_every_case_page_has_the_same_sections_every_fix_and_no_typed_figure(case):
    page = Path(f"docs/cases/{case.name}.md").read_text(encoding="utf-8")
    has_myths = any(variant.role in ("myth", "trap") for variant in case.variants)
    assert re.findall(r"^## ([^{\n]*\w)", page, re.MULTILINE) == [
        s for s in SECTIONS if has_myths or s != MYTHS
    ]
    assert sorted(re.findall(r'(?:variant|cure)\("(\w+)"', page)) == sorted(
        v.name for v in case.variants if v.role in ("fix", "baseline")
    )
    page = page.replace("larger than 2GB", "")  # TensorFlow's own message, which a test holds it to.
    assert not re.findall(r"\d(?:×|x faster| ?(?:ms|s|MB|GB|seconds|%)(?!\w))", page)
    assert ("{{ break_even() }}" in page) == bool(case.calls)
    assert ("{{ gain_in_brief() }}" if case.real else "**Gain:**") in page


def test_each_page_has_one_name_in_the_menu_and_in_its_heading():
    menu = yaml.safe_load(re.search(r"^nav:\n(?: .*\n)+", Path("mkdocs.yml").read_text(), re.MULTILINE)[0])
    names = {f"cases/{name}.md": story.title for name, story in load_stories().items()}
    for section in menu["nav"]:
        [(title, pages)] = section.items()
        for entry in pages if isinstance(pages, list) else [{title: pages}]:
            names |= {page: name for name, page in entry.items() if page.endswith(".md")}
    texts = {page: Path("docs", page).read_text(encoding="utf-8") for page in names}
    assert {page: re.search(r"^# (.*)", text, re.MULTILINE)[1] for page, text in texts.items()} == names


def test_a_speed_up_has_its_interval_and_one_within_the_noise_is_not_explained(expand, write_result):
    times = {"python_float": [1.0, 1.3, 1.1], FIX: [1.0, 1.0, 1.0], "eager": [0.1, 0.13, 0.11]}
    write_result({"cold_s": times}, timing="paired")
    assert "**1.1× as fast** (0.81 to 1.6). That may be noise." in expand("gain()")
    assert re.search(r"10× \((9.9|10) to 1[01]\) on the small workload", expand('variant("eager")'))


@pytest.mark.parametrize("case", all_cases().values(), ids=lambda case: case.name)
def test_every_speed_up_that_the_reference_shows_has_an_interval(case, reference):
    shown = [
        result
        for measured in reference.shown(case, load_stories()[case.name])
        for result in measured.workloads
    ]
    pairs = [(result, variant.name) for result in shown for variant in case.variants]
    assert shown
    for result, variant in pairs:
        assert bool(result.speed_up(case, variant)) == bool(result.speed_up_interval(case, variant)), variant


def test_the_lines_that_differ_are_marked():
    assert changed_lines("a\nb\n\nc\n", "new\na\nB\n\nc\n") == ([2], [1, 3])


def test_the_gain_leads_with_the_real_workload(expand, write_result):
    write_result({"cold_s": {"python_float": [9.0], FIX: [0.1], "eager": [1.0]}})
    write_result({"cold_s": {"python_float": [12.0], FIX: [2.0], "eager": [3.0]}}, workload="real")
    page = expand("gain()")
    assert "takes 2.0 s instead of 12 s: **6.0× as fast**" in page
    assert page.index("6.0×") < page.index("takes 100 ms instead of 9.0 s: **90× as fast**")
    assert "**6.0× as fast** (2.0 s instead of 12 s)" in expand("gain_in_brief()")


def test_the_times_beside_a_speed_up_are_from_the_rounds_that_both_variants_had(expand, write_result):
    """The machine is four times as slow in the last four rounds, which only the bad variant had."""
    times = {"python_float": [2.0, 2.0, 2.0, 8.0, 8.0, 8.0, 8.0], FIX: [0.5, 0.5, 4.0]}
    write_result({"cold_s": times}, timing="paired")
    assert "takes 1.0 s instead of 2.0 s: **2.0× as fast**" in expand("gain()")
    assert re.search(r"\| 2.0× \(.*?\) \| 1.0 s ±\d+% \| 2.0 s \|", expand("measurements()"))


def test_a_cure_is_rated_against_its_own_bad_variant_even_if_that_is_wrong(expand, write_result):
    times = {"eager_apply": [5.0], "new_optimizer": [60.0], "one_optimizer": [5.0]}
    write_result({"cold_s": times, "correct": {"new_optimizer": 0}}, case="optimizer_args")
    cures = {"one_optimizer": "new_optimizer"}
    assert "| 60 s → 5.0 s | 12× (one sample) |" in expand("cure_table()", "optimizer_args", cures=cures)
    assert "12×" in expand('variant("one_optimizer")', "optimizer_args", cures=cures)


@pytest.mark.parametrize(("bad_seconds", "remarks"), [(1.02, []), (2.0, ["though it is 2.0× as fast"])])
def test_a_myth_s_speed_up_is_shown_unless_it_rounds_to_one(expand, write_result, bad_seconds, remarks):
    myth = next(variant.name for variant in find_case("python_scalars").variants if variant.role == "myth")
    times = {"python_float": [bad_seconds] * 3, myth: [1.0] * 3}
    write_result({"cold_s": times, "traces": {"python_float": 16, myth: 16}}, timing="paired")
    page = expand("myths_and_traps()")
    assert "the same as the bad code" in page
    assert re.findall("though it is .*? as fast", page) == remarks


def test_a_sweep_with_one_sample_shows_counts_and_no_times(expand, write_result):
    write_result({"cold_s": {"python_float": [2.0]}, "traces": {"python_float": 16}})
    larger = {"cold_s": {"python_float": [0.777]}, "traces": {"python_float": 200}}
    write_result(larger, suffix="_full_sweep", size=200)
    page = expand("measurements()")
    assert "Traces against" in page
    assert "777" not in page


# Words that give a verdict on measurements. A reader's own run may not bear such a verdict out.
VERDICT = re.compile(
    r"too little to show|as measured|shows the effect|are close on|(all|most|rest) of the gain"
    r"|modest gain|saves a little"
    r"|(is|are|been) (much |far |slightly )?(slower|faster|quicker)\b(?! than a plain)"
)


@pytest.mark.parametrize("page", ["index", "advice", "versions", *(f"cases/{name}" for name in all_cases())])
def test_a_typed_verdict_on_measurements_says_that_it_is_about_ours(page):
    for paragraph in Path(f"docs/{page}.md").read_text(encoding="utf-8").split("\n\n"):
        text = " ".join(paragraph.split())
        assert not VERDICT.search(text) or "In our measurements" in text, text


def test_a_slower_fix_is_called_no_gain(expand, write_result):
    write_result({"cold_s": {"python_float": [12.0], FIX: [20.0]}})
    assert "That is no gain." in expand("gain()")


@pytest.mark.parametrize("has_phases", [True, False])
def test_bars_are_stacked_only_where_phases_were_stored(expand, write_result, tmp_path, has_phases):
    phases = {"python_float": {"tracing": 3, "running": 1}, FIX: {"optimization": 1, "running": 3}}
    write_result({"cold_s": {"python_float": [8.0], FIX: [2.0]}}, phases=phases if has_phases else {})
    [result] = load_results(tmp_path / "results")
    bars = cold_times(find_case("python_scalars"), Story(), result, rounds=1).axes[0].patches
    drawn = [(bar.get_x(), bar.get_width()) for bar in bars if bar.get_width()]
    assert drawn == ([(0, 6), (0, 0.5), (6, 2), (0.5, 1.5)] if has_phases else [(0, 8), (0, 2)])
    assert ("takes 6.0 s before the fix, and 500 ms after it" in expand("gain()")) == has_phases
    assert "phases" not in result.runtime


@pytest.mark.parametrize(
    ("cold", "steady", "row"),
    [
        ([3.0] * 3, [2.0] * 3, "| 40 (40 to 40) | 8.0 s | 200 ms |"),
        ([1.5] * 3, [0.5] * 3, "| never | 8.0 s | \N{MINUS SIGN}100 ms |"),
        ([1.9, 2.0, 2.1], [0.9, 1.0, 1.1], "| not before 160 | 8.0 s | within the noise |"),
        ([9.0, 10.0, 11.0], [2.0] * 3, "| – | within the noise | 200 ms |"),
    ],
)
def test_a_flip_is_claimed_only_where_both_a_saving_and_a_cost_are_shown(
    expand, write_result, cold, steady, row
):
    """A pass makes five calls, so the bad variant takes 9 s to start and 200 ms a call."""
    times = {
        "cold_s": {"python_range": [10.0] * 3, "tf_range": cold},
        "steady_s": {"python_range": [1.0] * 3, "tf_range": steady},
    }
    write_result(times, case="unrolled_loop", timing="paired")
    page = expand("break_even()", "unrolled_loop")
    assert f"| `tf_range` {row}" in page
    assert (
        ("after about **40 calls**" in page)
        == row.startswith("| 40")
        != ("don't show it catching up" in page)
    )


def test_noise_cannot_make_a_variant_save_more_than_the_whole_start(expand, write_result):
    times = {
        "cold_s": {"python_range": [10.0] * 3, "eager": [5.0] * 3},
        "steady_s": {"python_range": [1.0] * 3, "eager": [6.0] * 3},
    }
    write_result(times, case="unrolled_loop", timing="paired")
    assert "| `eager` | 9 (9 to 9) | 9.0 s | 1.0 s |" in expand("break_even()", "unrolled_loop")


def test_one_sample_gives_no_flip(expand, write_result):
    times = {"python_range": [1.0], "tf_range": [2.0]}
    write_result({"cold_s": times, "steady_s": times}, case="unrolled_loop", timing="paired")
    assert expand("break_even()", "unrolled_loop").startswith("Not measured")


@pytest.mark.parametrize("directive", ["headline()", "measurements()"])
def test_workloads_from_two_machines_are_both_shown_and_each_is_described(expand, write_result, directive):
    write_result({"cold_s": {"python_float": [12.0] * 5, FIX: [2.0] * 5}}, workload="real", machine="other")
    write_result({"cold_s": {"python_float": [9.0] * 3, FIX: [0.1] * 3}})
    page = expand(directive)
    assert "6.0×" in page
    assert "90×" in page
    assert re.search(r"\*Real workload.\* Based on 5 samples.*\*Small workload.\* Based on 3 samples", page)


def test_a_gain_over_a_variant_that_never_traces_is_not_put_down_to_retracing(expand, write_result):
    write_result({"cold_s": {"python_float": [9.0], FIX: [1.0]}, "traces": {"python_float": 0, FIX: 1}})
    assert "none of the difference comes from retracing" in expand("gain()")


def test_a_wrong_answer_is_marked_at_every_size_and_has_no_speed_up(expand, write_result):
    metrics = {
        "correct": {"python_float": 1, "closure": 0, "tensor": 0},
        "traces": {"python_float": 77, "closure": 1, "tensor": 1},
        "cold_s": {"python_float": [9.0], "closure": [1.0], "tensor": [1.0]},
    }
    write_result(metrics)
    write_result(metrics, suffix="_full_sweep", size=200)
    page = expand("measurements()")
    assert page.count("| **wrong** | 1 |") == 4
    assert "×" not in page
    assert page.count("| right | 77 |") == 2


def test_failed_and_skipped_results_are_words_not_numbers(expand, write_result):
    write_result({"cold_s": {"python_float": [2.0], "tensor": [0.1], "variable": None, "eager": math.nan}})
    page = expand("measurements()")
    rows = {row[0]: row[1] for row in re.findall(r"`(\w+)`<br>.*</span> \|(.*)", page)}
    assert rows["tensor"] == " 20× (one sample) | 100 ms |"
    assert (rows["variable"], rows["eager"]) == ("  | failed |", "  | skipped |")
    assert "Based on one sample" in page


@pytest.mark.parametrize(
    "directive", ["measurements()", "headline()", "gain()", "myths()", 'heat_map("bad")']
)
def test_a_changed_case_shows_as_not_measured(expand, write_result, directive):
    for tensorflow in ("2.15.1", "2.22.0"):
        times = {"python_float": [7.7], FIX: [1.0], "reduce_retracing": [7.7]}
        write_result({"cold_s": times}, tensorflow=tensorflow, fingerprint="older code")
    page = expand(directive)
    assert "not measured" in page.lower()
    assert "7.7" not in page


def test_a_fix_that_loses_is_said_to(expand, write_result):
    write_result({"cold_s": {"python_float": [2.0], FIX: [0.3], "eager": [0.1]}})
    assert "is slower than `eager` on the small workload" in expand("losses()")


def test_changes_between_versions_are_listed(expand, write_result):
    for tensorflow, traces, seconds in (("2.15.1", 1, 1), ("2.16.2", 2, 3), ("2.22.0", 2, 3)):
        times = [seconds * noise for noise in (1, 1.01, 0.99, 1.02, 1)]
        write_result({"traces": {"tensor": traces}, "cold_s": {"tensor": times}}, tensorflow=tensorflow)
    (row,) = [line for line in expand("behaviour_changes()").splitlines() if "python_scalars" in line]
    assert "2.15&nbsp;→&nbsp;2.16" in row
    assert "Traces 1 → 2" in row


def test_a_later_run_without_times_hides_no_times(expand, write_result):
    write_result({"cold_s": {"python_float": [9.0], FIX: [1.0]}})
    write_result({"traces": {"python_float": 16}}, commit="b" * 40)
    assert "takes 1.0 s instead of 9.0 s" in expand("gain()")


def test_the_published_build_names_the_command_for_an_unmeasured_case(write_result, tmp_path, monkeypatch):
    for name in all_cases().keys() - {"xla_shapes"}:
        write_result({"traces": {find_case(name).first_bad.name: 1}}, case=name)
    monkeypatch.chdir(tmp_path)
    assert len(load_sources(published=False)) == 2
    with pytest.raises(UsageError, match='make reference CASES="xla_shapes"'):
        load_sources(published=True)


def test_the_readme_is_in_step_with_the_reference_results():
    assert readme.README.read_text(encoding="utf-8") == readme.generated(), "Run: make readme"


def test_the_readme_s_chart_is_in_step_with_the_reference_results():
    def drawn(svg):
        """Return the labels, and the coordinates of the bars and lines."""
        numbers = re.findall(r"[\d.]+", " ".join(re.findall(r'<path d="(.*?)"', svg, re.DOTALL)))
        return re.findall(r">([^<>]+)</text>", svg), [float(number) for number in numbers]

    (labels, points), (stored_labels, stored_points) = map(
        drawn, (readme.chart(), readme.CHART.read_text("utf-8"))
    )
    assert len(labels) > len(all_cases())
    assert (labels, pytest.approx(points, abs=1)) == (stored_labels, stored_points), "Run: make readme"
    assert f"]({readme.CHART})" in readme.README.read_text(encoding="utf-8").partition("\n## ")[0]


def test_the_readme_links_only_to_what_can_be_read_unbuilt():
    targets = [Path(link) for link in re.findall(r"\]\((.*?)\)", readme.README.read_text(encoding="utf-8"))]
    files = [file for target in targets for file in (target.glob("*.py") if target.is_dir() else [target])]
    assert len(files) > len(targets)
    assert [file for file in files if "{{ " in file.read_text(encoding="utf-8")] == []


def test_the_tolerance_on_python_calls_is_well_above_their_measured_spread():
    assert 2 * json.loads(NOISE.read_text())["python_calls"] <= PYTHON_CALLS_TOLERANCE


def test_the_least_threshold_for_instructions_is_above_their_measured_spread():
    found = json.loads(INSTRUCTION_NOISE.read_text())
    with_xla = ("xla_shapes.jit_each_length", "keras_xla.xla_each_length")
    compiling = [found["instructions"][name] for name in with_xla]
    others = [counts for name, counts in found["instructions"].items() if name not in with_xla]
    others += found["steady_instructions"].values()
    assert max(max(counts) / min(counts) for counts in others) < 1 + INSTRUCTIONS_TOLERANCE
    assert max(max(counts) / min(counts) for counts in compiling) < 1 + XLA_INSTRUCTIONS_TOLERANCE


def test_the_reference_results_open_and_name_no_path():
    load_results(REFERENCE_RESULTS)
    for path in REFERENCE_RESULTS.rglob("*.json"):
        assert not re.findall(r'"/\w+/|existing-py', path.read_text(encoding="utf-8")), path
