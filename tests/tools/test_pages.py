"""The generators, without building the site."""

import json
import math
import re
from pathlib import Path

import pytest
import yaml

from tf_retracing.bench.asv.files import load_results
from tf_retracing.bench.catalog import all_cases, find_case
from tf_retracing.bench.compare.judge import PYTHON_CALLS_TOLERANCE
from tf_retracing.errors import UsageError
from tools.paths import NOISE, REFERENCE_RESULTS
from tools.site import directives, readme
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
    def run(directive, **story):
        source = Source.load("Your run", tmp_path / "results")
        stories = {"python_scalars": Story("python_scalars", **story)}
        return directives.call(directive, Builder([source], stories, page="cases/python_scalars.md"))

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
    assert not re.findall(r"\d(?:×|x faster| ?(?:ms|s|MB|GB|seconds|%)(?!\w))", page)
    assert case.real or "Size can't change" in page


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
    assert re.search(r"small 10× \((9.9|10) to 1[01]\)", expand('variant("eager")'))


@pytest.mark.parametrize("case", all_cases().values(), ids=lambda case: case.name)
def test_every_speed_up_that_the_reference_shows_has_an_interval(case, reference):
    shown = [
        each for measured in reference.shown(case, load_stories()[case.name]) for each in measured.workloads
    ]
    pairs = [(result, variant.name) for result in shown for variant in case.variants]
    pairs += [(result, case.recommended.name) for result in reference.timed(case)]
    assert shown
    for result, variant in pairs:
        assert bool(result.speed_up(case, variant)) == bool(result.speed_up_interval(case, variant)), variant


def test_the_lines_that_differ_are_marked():
    assert changed_lines("a\nb\n\nc\n", "new\na\nB\n\nc\n") == ([2], [1, 3])


def test_the_gain_leads_with_the_real_workload_and_says_where_it_comes_from(expand, write_result):
    write_result({"cold_s": {"python_float": [9.0], FIX: [0.1], "eager": [1.0]}})
    write_result({"cold_s": {"python_float": [12.0], FIX: [2.0], "eager": [3.0]}}, workload="real")
    page = expand("gain()", without_retracing="eager", rest_of_gain="from batching")
    assert "takes 2.0 s instead of 12 s: **6.0× as fast**" in page
    assert "`eager`, gives 4.0×. The rest is from batching" in page
    assert "the speed-up is 90×" in page


@pytest.mark.parametrize(
    ("fix", "eager", "sentence"),
    [
        (8.0, 13.0, "`eager`, shows no gain by itself. The gain is from batching."),
        (6.0, 2.0, "`eager`, gives 6.0× by itself, so the fix's other changes gain nothing here."),
        (20.0, 2.0, "That is no gain."),
    ],
)
def test_a_gain_is_split_only_where_both_parts_gain(expand, write_result, fix, eager, sentence):
    write_result({"cold_s": {"python_float": [12.0], FIX: [fix], "eager": [eager]}})
    page = expand("gain()", without_retracing="eager", rest_of_gain="from batching")
    assert sentence in page
    assert "The rest" not in page


@pytest.mark.parametrize("directive", ["headline()", "measurements()"])
def test_workloads_from_two_machines_are_both_shown_and_each_is_described(expand, write_result, directive):
    write_result({"cold_s": {"python_float": [12.0] * 5, FIX: [2.0] * 5}}, workload="real", machine="other")
    write_result({"cold_s": {"python_float": [9.0] * 3, FIX: [0.1] * 3}})
    page = expand(directive)
    assert "6.0×" in page
    assert "90×" in page
    assert re.search(
        r"\*Real workload.\* Medians of 5 samples.*\*Small workload.\* Medians of 3 samples", page
    )


def test_a_gain_over_a_variant_that_never_traces_is_not_put_down_to_retracing(expand, write_result):
    write_result({"cold_s": {"python_float": [9.0], FIX: [1.0]}, "traces": {"python_float": 0, FIX: 1}})
    assert "none of that comes from retracing" in expand("gain()")


def test_a_wrong_answer_is_marked_at_every_size_and_has_no_speed_up(expand, write_result):
    metrics = {
        "correct": {"python_float": 1, "closure": 0, "tensor": 0},
        "traces": {"python_float": 77, "closure": 1, "tensor": 1},
        "cold_s": {"python_float": [9.0], "closure": [1.0], "tensor": [1.0]},
    }
    write_result(metrics)
    write_result(metrics, suffix="_full_sweep", size=200)
    page = expand("measurements()")
    assert page.count("</span> |  | **wrong** | 1 |") == page.count("</span> | **wrong** | 1 |") == 2
    assert page.count("| right | 77 |") == 2


def test_failed_and_skipped_results_are_words_not_numbers(expand, write_result):
    write_result({"cold_s": {"python_float": [2.0], "tensor": [0.1], "variable": None, "eager": math.nan}})
    page = expand("measurements()")
    rows = {row[0]: row[1] for row in re.findall(r"`(\w+)`<br>.*</span> \|(.*)", page)}
    assert rows["tensor"] == " 20× | 100 ms |"
    assert (rows["variable"], rows["eager"]) == ("  | failed |", "  | skipped |")
    assert "Quick profile" in page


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
    assert "loses to `eager` on the small workload (300 ms against 100 ms)" in expand("losses()")


def test_changes_between_versions_are_listed(expand, write_result):
    for tensorflow, traces, seconds in (("2.15.1", 1, 1), ("2.16.2", 2, 3), ("2.22.0", 2, 3)):
        times = [seconds * noise for noise in (1, 1.01, 0.99, 1.02, 1)]
        write_result({"traces": {"tensor": traces}, "cold_s": {"tensor": times}}, tensorflow=tensorflow)
    (row,) = [line for line in expand("behaviour_changes()").splitlines() if "python_scalars" in line]
    assert "2.15&nbsp;→&nbsp;2.16" in row
    assert "Traces 1 → 2" in row


def test_counts_from_another_machine_join_the_versions_and_its_times_do_not(expand, write_result):
    write_result({"traces": {"tensor": 7}}, tensorflow="2.12.1", machine="other")
    write_result({"traces": {"tensor": 8}, "cold_s": {"tensor": [1]}}, tensorflow="2.13.1", machine="other")
    write_result({"traces": {"tensor": 1}, "cold_s": {"tensor": [1]}})
    assert "Traces 7 → 1" in expand("behaviour_changes()")


def test_the_published_build_names_the_command_for_an_unmeasured_case(write_result, tmp_path, monkeypatch):
    for name in all_cases().keys() - {"xla_shapes"}:
        write_result({"traces": {find_case(name).first_bad.name: 1}}, case=name)
    monkeypatch.chdir(tmp_path)
    assert len(load_sources(published=False)) == 2
    with pytest.raises(UsageError, match='make reference CASES="xla_shapes"'):
        load_sources(published=True)


def test_the_readme_is_in_step_with_the_reference_results():
    assert readme.README.read_text(encoding="utf-8") == readme.generated(), "Run: make readme"


def test_the_readme_links_only_to_what_can_be_read_unbuilt():
    targets = [Path(link) for link in re.findall(r"\]\((.*?)\)", readme.README.read_text(encoding="utf-8"))]
    files = [file for target in targets for file in (target.glob("*.py") if target.is_dir() else [target])]
    assert len(files) > len(targets)
    assert [file for file in files if "{{ " in file.read_text(encoding="utf-8")] == []


def test_the_tolerance_on_python_calls_is_well_above_their_measured_spread():
    assert 2 * json.loads(NOISE.read_text())["python_calls"] <= PYTHON_CALLS_TOLERANCE


def test_the_reference_results_open_and_name_no_path():
    load_results(REFERENCE_RESULTS)
    for path in REFERENCE_RESULTS.rglob("*.json"):
        assert not re.findall(r'"/\w+/|existing-py', path.read_text(encoding="utf-8")), path
