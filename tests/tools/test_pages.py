"""The generators, without building the site."""

import math
import re
from pathlib import Path

import pytest

from tf_retracing.bench.catalog import all_cases, find_case
from tf_retracing.bench.results import REFERENCE_RESULTS, load_results
from tf_retracing.errors import UsageError
from tools.site import directives, readme
from tools.site.builder import Builder
from tools.sources import Source, load_sources

pytestmark = pytest.mark.usefixtures("in_root")
SECTIONS = [
    "Symptom",
    "Why it happens",
    "The bad code",
    "Fixes",
    "Measurements",
    "Advice that doesn't work",
    "When the fix isn't worth it",
    "Reproduce it",
]


@pytest.fixture
def expand(tmp_path):
    def run(directive):
        source = Source.load("Your run", tmp_path / "results")
        build = Builder([source], {"python_scalars": {}}, "cases/python_scalars.md")
        return directives.call(directive, build)

    return run


@pytest.mark.parametrize("name", all_cases())
def test_every_case_page_has_the_same_sections_and_no_typed_figure(name):
    page = Path(f"docs/cases/{name}.md").read_text(encoding="utf-8")
    assert re.findall(r"^## (.*)", page, re.MULTILINE) == SECTIONS
    assert not re.findall(r"\d(?:×|x faster| ?(?:ms|s|MB|GB|seconds|%)(?!\w))", page)


def test_code_comes_from_the_module_with_each_helper_once(expand):
    bad, fixes = expand('code("bad")'), expand('code("fix")')
    assert "def python_float(job: Job) -> Pass:\n    sample = tf.function(top_k_softmax)\n" in bad
    assert "def top_k_softmax" in bad
    assert "def top_k_softmax" not in fixes
    assert "@case.variant" not in bad + fixes


def test_failed_and_skipped_results_are_words_not_numbers(expand, write_result):
    write_result({"cold_s": {"python_float": [2.0], "tensor": [0.1], "variable": None, "eager": math.nan}})
    page = expand("measurements()")
    rows = {row[0]: row[1] for row in re.findall(r"`(\w+)`.*</span> \|(.*)", page)}
    assert rows["tensor"] == " 20× | 100 ms |"
    assert (rows["variable"], rows["eager"]) == ("  | failed |", "  | skipped |")
    assert "Quick profile" in page


@pytest.mark.parametrize("directive", ["measurements()", "headline_chart()", "myths()", 'heat_map("bad")'])
def test_a_changed_case_shows_as_not_measured(expand, write_result, directive):
    for tensorflow in ("2.15.1", "2.22.0"):
        times = {"python_float": [7.7], "concrete_function": [1.0], "reduce_retracing": [7.7]}
        write_result({"cold_s": times}, tensorflow=tensorflow, fingerprint="older code")
    page = expand(directive)
    assert "not measured" in page.lower()
    assert "7.7" not in page


def test_a_fix_that_loses_is_said_to(expand, write_result):
    write_result({"cold_s": {"python_float": [2.0], "concrete_function": [0.3], "eager": [0.1]}})
    assert "than `eager`, cold: 3.0× at 16 distinct values" in expand("losses()")


def test_changes_between_versions_are_listed(expand, write_result):
    for tensorflow, traces, seconds in (("2.15.1", 1, 1), ("2.16.2", 2, 3), ("2.22.0", 2, 3)):
        times = [seconds * noise for noise in (1, 1.01, 0.99, 1.02, 1)]
        write_result({"traces": {"tensor": traces}, "cold_s": {"tensor": times}}, tensorflow=tensorflow)
    for directive, change in (("behaviour_changes()", "Traces 1 → 2"), ("time_changes()", "3.0×")):
        (row,) = [line for line in expand(directive).splitlines() if "python_scalars" in line]
        assert "2.15&nbsp;→&nbsp;2.16" in row
        assert change in row


@pytest.mark.parametrize(
    ("later", "options", "outcome"),
    [
        ([3, 3.1, 2.9, 3], {}, "holds: 3.0× (2.8&nbsp;to&nbsp;3.2)"),
        ([1, 1.01, 0.99, 1], {}, "doesn't hold: 1.0×"),
        ([0.5, 0.51, 0.49, 0.5], {}, "doesn't hold: 0.50×"),
        ([1, 4, 0.5, 2], {}, "inconclusive: 1.4×"),
        ([3, 3.1, 2.9, 3], {"fingerprint": "older code"}, "not rerun"),
    ],
)
def test_a_change_in_time_is_shown_with_its_rerun(expand, write_result, later, options, outcome):
    for tensorflow, first, again in (("2.15.1", [1, 1.1, 0.9], [1] * 4), ("2.16.2", [3, 3.3, 2.7], later)):
        write_result({"cold_s": {"tensor": first}}, tensorflow=tensorflow)
        write_result({"cold_s": {"tensor": again}}, tensorflow=tensorflow, folder="results/rerun", **options)
    assert f"| 3.0× | {outcome}" in expand("time_changes()")


def test_the_published_build_names_the_command_for_an_unmeasured_case(write_result, tmp_path, monkeypatch):
    for name in all_cases().keys() - {"xla_shapes"}:
        write_result({"traces": {find_case(name).first_bad.name: 1}}, case=name)
    monkeypatch.chdir(tmp_path)
    assert len(load_sources(published=False)) == 2
    with pytest.raises(UsageError, match='make reference CASES="xla_shapes"'):
        load_sources(published=True)


def test_the_readme_is_in_step_with_the_reference_results():
    def words(text):  # A plot's coordinates vary with the platform's fonts.
        return re.findall(r">([^<>]+)</text>", text) or text

    for path, text in readme.generated().items():
        assert words(path.read_text(encoding="utf-8")) == words(text), "Run: make readme"


def test_the_reference_results_open_and_name_no_path():
    load_results(REFERENCE_RESULTS)
    for path in REFERENCE_RESULTS.rglob("*.json"):
        assert not re.findall(r'"/\w+/|existing-py', path.read_text(encoding="utf-8")), path
