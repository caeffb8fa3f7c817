"""The state that every generated part of a page is built with, and helpers that write Markdown."""

import html
import posixpath
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field

from matplotlib.figure import Figure

from tf_retracing.bench.catalog import CaseInfo, find_case
from tools.site.chart_style import as_svg, darkened
from tools.sources import Source
from tools.stories import Story

LOCAL_ADDRESS = "http://127.0.0.1:8000/"
SOURCES_NOTE = (
    "*Reference* is the project's own measurements, which are stored in its repository. "
    "*Your run* is what `make` measured on your machine."
)
_PIXELS_AN_INCH = 116  # Charts are drawn for a phone, and shown a little larger where there is room.


@dataclass
class Builder:
    """The results, the page being built, and the files that the pages have generated so far."""

    sources: list[Source]
    stories: dict[str, Story]
    address: str = LOCAL_ADDRESS  # Where the site will be served, as far as the build knows.
    page: str = "index.md"
    files: dict[str, str] = field(default_factory=dict)  # Charts and the like, by their addresses.
    _pages_with_sources_note: set[str] = field(default_factory=set)

    @property
    def has_own_run(self) -> bool:
        """Return whether the reader has results of their own, so that figures must say whose they are."""
        return any(source.results for source in self.sources[1:])

    def define_sources(self) -> str:
        """Return a paragraph that defines "Reference" and "Your run", the first time that a page asks."""
        is_first = self.page not in self._pages_with_sources_note
        self._pages_with_sources_note.add(self.page)
        return f"{SOURCES_NOTE}\n\n" if is_first else ""

    @property
    def case(self) -> CaseInfo:
        """Return the case whose page is being built."""
        return find_case(posixpath.basename(self.page).removesuffix(".md"))

    @property
    def story(self) -> Story:
        """Return the front matter of the case whose page is being built."""
        return self.stories[self.case.name]

    @property
    def cases(self) -> list[CaseInfo]:
        """Return all the cases, in reading order."""
        return [find_case(name) for name in self.stories]

    def relative(self, page: str) -> str:
        """Return the path from the page being built to another page."""
        return posixpath.relpath(page, posixpath.dirname(self.page) or ".")

    def link(self, case: CaseInfo, anchor: str = "") -> str:
        """Return a Markdown link to a case's page."""
        return f"[{plain(self.stories[case.name].title)}]({self.relative(f'cases/{case.name}.md')}{anchor})"

    def chart(self, figure: Figure, alt: str) -> str:
        """Store a chart in a light and a dark form, and return HTML that shows the theme's form."""
        light = as_svg(figure)
        stem = f"charts/{self.page.removesuffix('.md').replace('/', '-')}-{len(self.files)}"
        self.files.update({f"{stem}-light.svg": light, f"{stem}-dark.svg": darkened(light)})
        # Pages other than the home page are served from a folder of their own.
        root = "../" * (self.page.count("/") + (self.page != "index.md"))
        width, height = (round(inches * _PIXELS_AN_INCH) for inches in figure.get_size_inches())
        images = (
            f'<img class="chart on-{form}" src="{root}{stem}-{form}.svg" alt="{html.escape(alt)}" '
            f'width="{width}" height="{height}">'
            for form in ("light", "dark")
        )
        return "".join(images)

    def for_each_source(self, render: Callable[[Source], str | None], command: str) -> str:
        """Render each source in a tab of its own, or without tabs if only the first has figures.

        `command` is what a reader runs to measure the figures.
        """
        shown = {source.label: text for source in self.sources if (text := render(source))}
        if not shown:
            return f"Not measured with the present code. Run `{command}`."
        first = self.sources[0].label
        if list(shown) != [first]:
            tabs = (f'=== "{label}"\n\n{textwrap.indent(text, "    ")}' for label, text in shown.items())
            return self.define_sources() + "\n\n".join(tabs)
        if not self.has_own_run:
            return shown[first]
        note = f"These figures are from the {first}. For your own, run `{command}`.\n{{ .provenance }}"
        return f"{self.define_sources()}{shown[first]}\n\n{note}"


def fenced(text: str, language: str = "python") -> str:
    """Return a fenced code block."""
    return f"```{language}\n{text.strip()}\n```"


def printed(text: str) -> str:
    """Return a block for a program's output, with no copy button."""
    return fenced(text, "{ .text .wrapped .no-copy }")


def folded(title: str, text: str) -> str:
    """Return a block that stays closed until the reader opens it."""
    return f'??? note "{title}"\n\n{textwrap.indent(text, "    ")}'


def plain(text: str) -> str:
    """Escape text, so that its underscores and angle brackets aren't read as markup."""
    return html.escape(text, quote=False).replace("_", r"\_").replace("*", r"\*").replace("|", r"\|")
