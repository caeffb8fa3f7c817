"""The figures on the built pages agree with each other, and with the words around them."""

import json
import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from tf_retracing.bench.catalog import all_cases
from tools.stories import load_stories

pytestmark = [pytest.mark.site, pytest.mark.usefixtures("in_root")]
TIME = r"[\d.,]+ m?s"
FACTOR = r"[\d.,]+×"
DOCS = Path(__file__).parents[2] / "docs"
PAGES = [path.relative_to(DOCS).with_suffix("").as_posix() for path in sorted(DOCS.rglob("*.md"))]
PAGES = [page for page in PAGES if not page.startswith("examples/")]
TERMS = (r"\b[Cc]old\b", r"\b[Ss]teady\b", "[Rr]eal workload", "[Ss]mall workload", "Reference", "Your run")


def article(site, page):
    path = site / ("" if page == "index" else page) / "index.html"
    found = BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser").select_one("article")
    for code in found.select("pre"):
        code.extract()
    return found


def words(element):
    return " ".join(element.get_text().split())


def rows(table):
    """Return each row as a dict from its headings to its cells."""
    headings = [words(heading) for heading in table.select("th")]
    return [dict(zip(headings, row.select("td"), strict=True)) for row in table.select("tbody tr")]


def bounds(text):
    """Return the least and the most that the first figure in the text can have been before rounding."""
    number, unit = re.search(r"([\d.,]+)( ms)?", text).groups()
    value, slack = float(number.replace(",", "")), 0.5 * 10 ** -len(number.partition(".")[2])
    scale = 1e-3 if unit else 1
    return (value - slack) * scale, (value + slack) * scale


def follows(factor, before, after):
    (least, most), old, new = bounds(factor), bounds(before), bounds(after)
    return least <= old[1] / new[0] and old[0] / new[1] <= most


def speed_ups_with_times(page):
    """Yield every speed-up that has times beside it, as (factor, time before, time after)."""
    for paragraph in map(words, page.select("p")):
        for after, before, factor in re.findall(rf"({TIME}) instead of ({TIME}): ({FACTOR})", paragraph):
            yield factor, before, after
        for factor, after, before in re.findall(
            rf"({FACTOR}) as fast[^(]*\(({TIME}) instead of ({TIME})\)", paragraph
        ):
            yield factor, before, after
    for table in map(rows, page.select("table")):
        for row in table:
            if "Speed-up" not in row or "×" not in words(row["Speed-up"]):
                continue
            if "Cold time" in row:
                before, after = words(row["Cold time"]).split(" → ")
            else:
                before, after = words(row.get("Bad code's time", table[0]["Cold"])), words(row["Cold"])
            yield words(row["Speed-up"]), before, after


def test_the_check_rejects_a_speed_up_that_does_not_follow():
    assert follows("38×", "13 s", "343 ms")
    assert not follows("38×", "13 s", "438 ms")
    assert not follows("1.0×", "245 ms", "193 ms")


@pytest.mark.parametrize("page", PAGES)
def test_a_speed_up_follows_from_the_times_beside_it(site, page):
    found = list(speed_ups_with_times(article(site, page)))
    assert [figures for figures in found if not follows(*figures)] == []
    case = all_cases().get(page.removeprefix("cases/"))
    if case and case.real:
        assert len(found) >= 5  # The first screen, and a sentence and a table for each workload.


@pytest.mark.parametrize("name", all_cases())
def test_a_fix_is_rated_against_the_bad_variant_that_it_cures(site, name):
    cures, page = load_stories()[name].cures, article(site, f"cases/{name}")
    rated = set()
    for row in (row for table in page.select("table") for row in rows(table)):
        if "Variant" in row and "Speed-up" in row and words(row["Speed-up"]):
            fix, against = row["Variant"].code.text, row.get("Bad code's time")
            assert (against.code.text if against and against.code else None) == cures.get(fix)
            rated.add(fix)
    assert rated >= cures.keys()


@pytest.mark.parametrize("name", all_cases())
def test_the_words_about_a_gain_match_its_figure_under_every_choice_of_results(site, name):
    for paragraph in map(words, article(site, f"cases/{name}").select("p")):
        if found := re.match(rf"On the \w+ workload.*?: ({FACTOR})", paragraph):
            least, most = bounds(found[1])
            assert least <= 1 if "no gain" in paragraph else most > 1, paragraph


@pytest.mark.parametrize("name", all_cases())
def test_more_work_never_takes_less_time(site, name):
    times = defaultdict(dict)
    for table in article(site, f"cases/{name}").select("table"):
        title = re.match(r"Small workload, (\d+) [^,]*, (.*)", words(table.find_previous("p")))
        for row in rows(table):
            if title and "Cold" in row and re.match(TIME, words(row["Cold"])):
                series = id(table.parent), title[2], row["Variant"].code.text
                times[series][int(title[1])] = bounds(words(row["Cold"]))
    assert times
    for series, by_size in times.items():
        for smaller, larger in pairwise(sorted(by_size)):
            assert by_size[smaller][0] <= by_size[larger][1], series


@pytest.mark.parametrize("name", all_cases())
def test_the_counts_over_the_two_scripts_fall(site, name):
    """Where they wouldn't, the page's front matter has to give `captions`."""
    page = article(site, f"cases/{name}")
    captions = [words(page.select_one(f".{script} strong")) for script in ("before", "after")]
    before, after = (sum(map(int, re.findall(r"(\d+) (?:trace|XLA)", caption))) for caption in captions)
    assert after < before or before == after == 0


def test_figures_from_two_versions_of_keras_say_which_they_are_from(site):
    lines = [words(line) for line in article(site, "cases/optimizer_args").select(".figures")]
    assert {re.search(r"Keras (\d): ", line)[1] for line in lines} == {"2", "3"}


@pytest.mark.parametrize("case", all_cases().values(), ids=lambda case: case.name)
def test_a_notebook_prints_no_warning_under_the_fix(site, case):
    notebook = json.loads((site / f"notebooks/{case.name}/{case.name}.ipynb").read_bytes())
    outputs = {"".join(cell["source"]): json.dumps(cell.get("outputs")) for cell in notebook["cells"]}
    assert "WARNING:tensorflow" not in outputs[f"try_out({case.recommended.name})"]
    if case.name == "repeated_noise":
        assert "WARNING:tensorflow" in outputs[f"try_out({case.first_bad.name})"]


@pytest.mark.parametrize("page", ["index", "advice", "versions", *(f"cases/{name}" for name in all_cases())])
def test_a_term_is_defined_where_the_page_first_uses_it(site, page):
    """A definition puts its term in italics."""
    content = article(site, page)
    for term in TERMS:
        first = content.find(string=re.compile(term))
        assert first is None or first.parent.name == "em", (term, words(first.parent))


def test_the_versions_page_gives_each_unit_cost_once(site):
    page = article(site, "versions")
    for tab in page.select(".tabbed-block:not(:first-child)"):
        tab.extract()
    costs = re.findall(r"(One \w+(?: hit)?) takes [\d.]+ million", words(page))
    assert sorted(costs) == ["One cache hit", "One trace"]
    assert len(re.findall(r"\d million", words(page))) == len(costs)
    assert not re.findall(rf"{TIME}\b", words(page))  # Instructions are never passed off as time.
