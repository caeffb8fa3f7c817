"""Connects the generators to mkdocs."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = str(Path(__file__).parents[2])
sys.path.insert(0, ROOT)  # mkdocs loads this file by its path, not as part of `tools`.

from tf_retracing.bench.catalog import all_cases
from tf_retracing.errors import UsageError
from tf_retracing.files import write_atomically
from tools.paths import DOCS
from tools.site import directives, notebook_html, notebooks
from tools.site.builder import LOCAL_ADDRESS, Builder
from tools.site.cache import run_side_by_side
from tools.site.wheel import build_wheel
from tools.sources import load_sources
from tools.stories import load_stories

GENERATED = Path(".cache/generated")

_build = Builder([], {})


@contextmanager
def _clear_errors() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise PluginError(str(error)) from None


@_clear_errors()
def on_config(config: MkDocsConfig) -> None:
    """Load the results and the cases, and list the cases in the navigation."""
    global _build
    if ROOT not in sys.path:  # mkdocs has put the path back, and the worker processes need it.
        sys.path.append(ROOT)
    all_cases.cache_clear()  # `mkdocs serve` builds many times in one process.
    sources = load_sources(published=os.environ.get("TF_RETRACING_PUBLISH") == "1")
    _build = Builder(sources, load_stories(), config.site_url or LOCAL_ADDRESS)
    section = next(entry for entry in config.nav or [] if "Cases" in entry)
    section["Cases"] = [{story.title: f"cases/{name}.md"} for name, story in _build.stories.items()]


@event_priority(100)  # Before mkdocs-jupyter looks for notebooks, which it can only read from real files.
@_clear_errors()
def on_files(files: Files, config: MkDocsConfig) -> None:
    """Run the notebooks and the example programs, and add the notebooks to the site."""
    sources = {
        f"notebooks/{case.name}.ipynb": notebooks.case_notebook(case, _build.stories[case.name])
        for case in _build.cases
    }
    sources |= {
        f"{script.stem}.ipynb": notebooks.written_notebook(script) for script in DOCS.glob("notebooks/*.py")
    }
    jobs = {uri: notebooks.notebook_job(uri, notebook) for uri, notebook in sources.items()}
    run_side_by_side([*jobs.values(), *directives.jobs(_build)])
    for uri, notebook in sources.items():
        (GENERATED / uri).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(GENERATED / uri, notebooks.published(notebook, jobs[uri], _build.address))
        files.append(File(uri, str(GENERATED.resolve()), config.site_dir, config.use_directory_urls))


@_clear_errors()
def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    """Expand a page's directives, and keep the cases' notebooks out of the search."""
    if page.file.src_uri.startswith("notebooks/"):  # A notebook repeats its case's page.
        page.meta["search"] = {"exclude": True}
        page.meta["title"] = f"Notebook: {_build.stories[page.file.name].title}"
    if not page.file.src_uri.endswith(".md"):
        return markdown
    _build.page = page.file.src_uri
    return directives.expand(markdown, _build)


def on_page_content(html: str, page: Page, files: Files, **_: Any) -> str:
    """Remove the markup that a rendered page doesn't need."""
    if not page.file.src_uri.endswith(".ipynb"):
        # A plain name has the colour of the text around it, and its markup is an eighth of a long page.
        return re.sub(r'<span class="n">(\w+)</span>', r"\1", html)
    return notebook_html.tidy(html, page, files, _build.address)


@_clear_errors()
def on_post_build(config: MkDocsConfig) -> None:
    """Write the charts and the package's wheel into the built site."""
    for uri, text in _build.files.items():
        path = Path(config.site_dir, uri)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    build_wheel(Path(config.site_dir))
