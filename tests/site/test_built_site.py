"""The built site, served under a sub-path, in a real browser."""

import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from tf_retracing.bench.catalog import all_cases

pytestmark = pytest.mark.site
WRITTEN = [path.stem for path in (Path(__file__).parents[2] / "docs").glob("*.md") if path.stem != "index"]
ADDRESSES = [
    "./",
    "how-tracing-works/",
    *(f"{name}/" for name in sorted(WRITTEN)),
    *(f"{folder}/{name}/" for folder in ("cases", "notebooks") for name in all_cases()),
]


@cache
def parsed(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def search(page, query):
    """Pastes the query: typed, its first letters would show results that a test could accept."""
    page.goto("./")
    box = page.get_by_role("textbox", name="Search")
    box.fill(query)
    box.press("End")


def serious_violations(page):
    violations = Axe().run(page).response["violations"]
    return [
        (violation["id"], violation["nodes"][0]["html"][:150])
        for violation in violations
        if violation["impact"] in ("serious", "critical")
    ]


@pytest.mark.parametrize("address", ADDRESSES)
def test_a_page_is_small_and_its_links_and_anchors_exist(site, address):
    path = site / address / "index.html"
    assert path.stat().st_size <= 150_000
    assert "{{ " not in parsed(path).select_one("article").get_text().replace("${{ ", "")
    for element in parsed(path).select("[href], [src]"):
        url = urlsplit(element.get("href") or element.get("src"))
        if url.scheme:
            assert element.name == "a" or element.get("rel") == ["canonical"]
            continue
        target = (path.parent / unquote(url.path)).resolve()
        target = target / "index.html" if target.is_dir() else target
        assert target.is_relative_to(site) and target.exists(), element
        assert not url.fragment or parsed(target).find(id=unquote(url.fragment)), element
    assert all(len(chart["alt"]) > 30 for chart in parsed(path).select("img.chart"))


@pytest.mark.parametrize("address", ADDRESSES)
def test_a_page_fits_a_phone_and_is_accessible(page, address):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(address)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    if not address.startswith("notebooks/") or "python_scalars" in address:  # They share one template.
        assert serious_violations(page) == []


@pytest.mark.parametrize("address", ["./", "cases/python_scalars/", "notebooks/python_scalars/", "api/"])
def test_the_dark_theme_is_accessible(page, address):
    page.emulate_media(color_scheme="dark")
    page.goto(address)
    expect(page.locator("body")).to_have_attribute("data-md-color-scheme", "slate")
    assert serious_violations(page) == []


def test_the_theme_switch_swaps_the_charts(page):
    page.goto("./")
    light, dark = (page.locator(f"img.on-{form}").first for form in ("light", "dark"))
    expect(light).to_be_visible()
    expect(dark).to_be_hidden()
    page.get_by_title("Switch to dark mode").click()
    expect(dark).to_be_visible()
    expect(light).to_be_hidden()


@pytest.mark.parametrize(
    ("query", "case"),
    [
        ("_update_step_xla", "optimizer_args"),
        ("pfor.<locals>.f", "eager_jacobian"),
        ("restored_function_body", "saved_model"),
        ("Model.make_predict_function.<locals>.predict_function", "predict_loop"),
        ("one_step_on_data_distributed", "rebuilt_model"),
    ],
)
def test_search_finds_a_function_s_case(page, query, case):
    search(page, query)
    first_three = page.locator(".md-search-result__item:nth-child(-n+3)")
    expect(first_three.locator(f'a[href*="/cases/{case}/"]').first).to_be_visible(timeout=20_000)


@pytest.mark.parametrize(
    ("query", "address"),
    [
        ("memory leak", "/harmful/"),
        ("OOM", "/harmful/"),
        ("suppress", "/harmful/"),
        ("input_signature", "/cases/batch_shapes/"),
        ("reduce_retracing", "/cases/batch_shapes/"),
        ("experimental_relax_shapes", "/cases/batch_shapes/"),
        *((word, "/cases/unrolled_loop/") for word in ("LSTM", "RNN")),
        *((word, "/explain/") for word in ("Colab", "CUDA")),
        ("Windows", "/(explain|fix)/"),  # Each says whether its own command runs there.
    ],
)
def test_search_puts_the_answer_first(page, query, address):
    search(page, query)
    first = page.locator(".md-search-result__item a").first
    expect(first).to_have_attribute("href", re.compile(address), timeout=20_000)


def test_a_name_stays_in_view_while_a_table_scrolls_on_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto("cases/batch_shapes/")
    page.locator("summary", has_text="Full tables").click()
    table = page.locator("details[open] .md-typeset__scrollwrap").first
    assert table.evaluate("table => (table.scrollLeft = 9999, table.scrollLeft)") > 100
    assert table.locator("td").first.bounding_box()["x"] >= 0


@pytest.mark.parametrize("name", all_cases())
def test_the_first_screen_has_the_answer_the_gain_and_both_scripts(page, name):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"cases/{name}/")
    for part in (".answer", ".gain", ".before .highlight", ".after .highlight"):
        expect(page.locator(part).first).to_be_in_viewport()
    assert page.locator(".after .hll").count() > 0


def test_the_text_of_a_chart_can_be_read_on_a_phone(site):
    charts = [path.read_text(encoding="utf-8") for path in site.glob("charts/*.svg")]
    assert charts
    for chart in charts:
        scale = 358 / float(re.search(r'viewBox="0 0 ([\d.]+)', chart)[1])  # 390 px, less the margins.
        assert scale * min(map(float, re.findall(r"font[^;>]*?([\d.]+)px", chart))) >= 11


def test_rebuilt_model_shows_the_reported_message(site):
    printed = parsed(site / "cases/rebuilt_model/index.html").select_one(".before .no-copy").text
    assert "WARNING:tensorflow:6 out of the last 8 calls" in printed
    assert "._make_function." in printed  # The page says that the train function warns too.


def test_the_reader_picks_two_versions_and_gets_the_answer_and_the_net_change(page):
    page.goto("versions/")
    picker = page.locator(".upgrade").first
    row = picker.get_by_role("row", name="Gradient lists")
    expect(picker.locator(".answer")).to_contain_text(re.compile(r"Tracing .*2\.15"))
    expect(row).to_contain_text("→ 0")
    expect(row).to_contain_text("%")
    picker.get_by_label("Code").select_option("fix")
    expect(row).not_to_contain_text("→ 0")
    picker.get_by_label("From").select_option("2.21.0")
    expect(picker.locator(".answer")).to_contain_text("2.21")
    picker.get_by_label("From").select_option("2.22.1")
    expect(picker.locator(".comparison")).to_have_text("Choose two different versions.")


def test_after_back_the_answer_is_for_the_chosen_versions(page):
    page.goto("versions/")
    picker = page.locator(".upgrade").first
    picker.get_by_label("From").select_option("2.21.0")
    expect(picker.locator(".answer")).to_contain_text("2.21")
    picker.get_by_role("row").get_by_role("link").first.click()
    page.wait_for_url(re.compile("/cases/"))
    page.go_back()
    expect(picker.get_by_label("From")).to_have_value("2.21.0")
    expect(picker.locator(".answer")).to_contain_text("2.21")


def test_the_chosen_versions_survive_a_reload(page):
    page.goto("versions/")
    picker = page.locator(".upgrade").first
    picker.get_by_label("From").select_option("2.21.0")
    page.reload()
    expect(picker.locator(".answer")).to_contain_text("2.21")
    page.goto(page.url)  # As a shared link would.
    expect(picker.get_by_label("From")).to_have_value("2.21.0")
    expect(picker.locator(".answer")).to_contain_text("2.21")


@pytest.mark.parametrize("address", ["explain/", "fix/", "warning/"])
def test_a_table_of_options_or_names_needs_no_scrolling_on_a_phone(page, address):
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(address)
    assert page.locator("table").first.bounding_box()["width"] <= 360


def test_the_choice_of_results_reaches_the_folds_and_other_figures_say_whose_they_are(page):
    page.goto("cases/python_scalars/")
    choice = page.locator(".tabbed-labels label", has_text="Your run")
    if not choice.count():
        pytest.skip("The site was built with no run of its own: run make first.")
    choice.first.click()
    fold = page.locator("details", has_text="Full tables")
    fold.locator("summary").click()
    expect(fold.get_by_label("Your run")).to_be_checked()
    for figures in page.locator(".figures").all_inner_texts():
        assert not figures or figures.startswith(("Reference: ", "Your run: "))


def test_a_link_to_the_full_tables_opens_them(page):
    page.goto("cases/batch_shapes/#full-tables")
    expect(page.locator("#full-tables")).to_be_visible()


COVERED_CODE = """() => [...document.querySelectorAll(".md-code__button")].filter((button) => {
    const text = document.createRange();
    text.selectNodeContents(button.closest("pre").querySelector("code"));
    const box = button.getBoundingClientRect();
    return box.width && text.getBoundingClientRect().top < box.bottom - 1;
}).length"""
BROKEN_WORDS = """() => [...document.querySelectorAll("td code")].filter((code) => {
    const text = document.createRange();
    text.selectNodeContents(code);
    return /^\\S{1,22}$/.test(code.textContent) && text.getClientRects().length > 1;
}).map((code) => code.textContent)"""


@pytest.mark.parametrize("address", ["explain/", "fix/", "suite/", "cases/batch_shapes/"])
def test_a_phone_shows_whole_code_and_whole_words(page, address):
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(address)
    expect(page.locator(".md-code__button").first).to_be_attached()
    assert (page.evaluate(COVERED_CODE), page.evaluate(BROKEN_WORDS)) == (0, [])
