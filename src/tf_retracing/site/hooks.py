"""Connects the generators to mkdocs."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import nbformat
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from mkdocs.utils.meta import get_data

from tf_retracing.catalog import all_cases
from tf_retracing.errors import UsageError
from tf_retracing.files import write_atomically
from tf_retracing.site import directives, notebook_html, notebooks
from tf_retracing.site.builder import Builder
from tf_retracing.site.sources import load_sources

DOCS = Path("docs")
GENERATED = Path(".cache/generated")
MOST_WORKERS = 4  # Each holds its own TensorFlow.

_build = Builder([], {})


@contextmanager
def _clear_errors() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise PluginError(str(error)) from None


@_clear_errors()
def on_config(config: MkDocsConfig) -> None:
    global _build
    all_cases.cache_clear()  # `mkdocs serve` builds many times in one process.
    _build = Builder(load_sources(published=os.environ.get("TF_RETRACING_PUBLISH") == "1"), _stories())
    section = next(entry for entry in config.nav or [] if "Cases" in entry)
    section["Cases"] = [{name: f"cases/{name}.md"} for name in _build.stories]


def _stories() -> dict[str, dict[str, Any]]:
    stories = {}
    for name in all_cases():
        page = DOCS / "cases" / f"{name}.md"
        if not page.exists():
            raise UsageError(f"The case {name} has no page. Copy another case's to {page} and edit it.")
        stories[name] = get_data(page.read_text(encoding="utf-8"))[1]
    return dict(sorted(stories.items(), key=lambda story: story[1].get("order", len(stories))))


@event_priority(100)  # Before mkdocs-jupyter looks for notebooks, which it can only read from real files.
@_clear_errors()
def on_files(files: Files, config: MkDocsConfig) -> None:
    sources = {f"notebooks/{case.name}.ipynb": notebooks.case_notebook(case) for case in _build.cases}
    sources |= {
        f"{script.stem}.ipynb": notebooks.written_notebook(script) for script in DOCS.glob("notebooks/*.py")
    }
    jobs: list[Callable[[], Any]] = [
        partial(_write_executed, uri, notebook) for uri, notebook in sources.items()
    ]
    for page in DOCS.rglob("*.md"):
        commands = directives.program_directives(page.read_text(encoding="utf-8"))
        jobs += [partial(directives.call, command, _build) for command in commands]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_WORKERS)) as pool:
        list(pool.map(lambda job: job(), jobs))
    for uri in sources:
        files.append(File(uri, str(GENERATED.resolve()), config.site_dir, config.use_directory_urls))


def _write_executed(uri: str, notebook: nbformat.NotebookNode) -> None:
    path = GENERATED / uri
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, nbformat.writes(notebooks.executed(notebook)))


@_clear_errors()
def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    if page.file.src_uri.startswith("notebooks/"):  # They repeat their case's page.
        page.meta["search"] = {"exclude": True}
    if not page.file.src_uri.endswith(".md"):
        return markdown
    _build.page = page.file.src_uri
    return directives.expand(markdown, _build)


def on_page_content(html: str, page: Page, files: Files, **_: Any) -> str:
    if not page.file.src_uri.endswith(".ipynb"):
        return html
    return notebook_html.tidy(html, page, files)


def on_post_build(config: MkDocsConfig) -> None:
    for uri, text in _build.charts.items():
        path = Path(config.site_dir, uri)
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
