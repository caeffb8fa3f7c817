"""What a reader copies, downloads or installs from the site works."""

import json
import os
import re
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tf_retracing.bench.catalog import all_cases
from tools.site.running import WARNING, run_script
from tools.workers import in_new_process

pytestmark = pytest.mark.site
DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def copy(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])

    def press(block):
        block.get_by_title("Copy to clipboard").first.click()
        return page.evaluate("navigator.clipboard.readText()")

    return press


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return started.value


@pytest.mark.parametrize("name", all_cases())
def test_a_script_is_copied_and_downloaded_as_it_is_tested(page, copy, name):
    page.goto(f"cases/{name}/")
    for stem in ("before", "after"):
        source = (DOCS / f"cases/{name}/{stem}.py").read_text(encoding="utf-8")
        assert copy(page.locator(f".{stem}")).strip() == source.strip()
        assert page.locator(f".{stem}").get_by_title("Copy to clipboard").count() == 1  # Not the output.
        saved = download(page, f"Download {stem}.py")
        assert (saved.suggested_filename, saved.path().read_text(encoding="utf-8")) == (f"{stem}.py", source)


@pytest.mark.parametrize("name", all_cases())
def test_the_benchmark_s_code_runs_as_copied(page, copy, name, tmp_path):
    page.goto(f"cases/{name}/")
    page.locator("summary", has_text="The benchmark's code").click()
    (tmp_path / "copied.py").write_text(copy(page.locator("details[open]")) + "\nprint(len(case.variants))")
    run = json.loads(in_new_process(partial(run_script, tmp_path / "copied.py")))
    assert (run["error"], run["output"]) == ("", f"{len(all_cases()[name].variants)}\n")


def test_copying_a_command_copies_only_the_command(page, copy):
    page.goto("explain/")
    block = page.locator(".highlight", has_text="tf-retracing explain ranker.py")
    assert copy(block).strip() == "tf-retracing explain ranker.py"


def test_the_install_line_works_from_where_the_site_is_served(page, copy, base_url, tmp_path):
    page.goto("explain/")
    pip, *arguments = shlex.split(copy(page.locator(".install")))
    assert (pip, arguments[0]) == ("pip", "install")
    assert arguments[1].startswith(base_url)
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    subprocess.run(
        [tmp_path / "bin" / pip, *arguments], check=True, env=os.environ | {"no_proxy": "127.0.0.1"}
    )
    assert "late_variables" in subprocess.check_output([tmp_path / "bin/tf-retracing", "list"], text=True)


@pytest.mark.parametrize("address", ["how-tracing-works/", *(f"notebooks/{name}/" for name in all_cases())])
def test_a_downloaded_notebook_installs_and_links_from_the_site(page, base_url, address):
    page.goto(address)
    saved = download(page, "Download this notebook")
    notebook = nbformat.read(saved.path(), as_version=4)
    nbformat.validate(notebook)
    assert saved.suggested_filename == f"{Path(address).name}.ipynb"
    prose = "".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    links = [notebook.cells[1].source.removeprefix("%pip install "), *re.findall(r"\]\((.*?)\)", prose)]
    assert len(links) > 1
    assert [link for link in links if not (link.startswith(base_url) and page.request.get(link).ok)] == []


@pytest.mark.parametrize(
    "path", ["how-tracing-works/how-tracing-works", "notebooks/python_scalars/python_scalars"]
)
def test_a_notebook_gives_its_stored_output_in_jupyter_and_leaves_logging_alone(site, path):
    def printed(notebook):
        outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
        text = "".join(output.text for output in outputs if output.get("name") == "stdout")
        return WARNING.sub("", text).split()  # Under Jupyter, TensorFlow logs to standard output.

    notebook = nbformat.read(site / f"{path}.ipynb", as_version=4)
    stored = printed(notebook)
    notebook.cells[1] = nbformat.v4.new_code_cell(
        "import tensorflow as tf; filters = list(tf.get_logger().filters)"
    )
    notebook.cells.append(nbformat.v4.new_code_cell("assert tf.get_logger().filters == filters"))
    assert printed(NotebookClient(notebook).execute()) == stored
    assert len(stored) > 10
