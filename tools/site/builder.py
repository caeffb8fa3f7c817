"""What a page's generated parts are built with: the results, the charts so far, and Markdown for both."""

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
_PIXELS_AN_INCH = 116  # Charts are drawn for a phone, and shown a little larger where there is room.


@dataclass
class Builder:
    sources: list[Source]
    stories: dict[str, Story]
    address: str = LOCAL_ADDRESS  # Where the site will be served, as far as the build knows.
    page: str = "index.md"
    files: dict[str, str] = field(default_factory=dict)  # Charts and the like, by their addresses.

    @property
    def case(self) -> CaseInfo:
        """The case whose page is being built."""
        return find_case(posixpath.basename(self.page).removesuffix(".md"))

    @property
    def story(self) -> Story:
        return self.stories[self.case.name]

    @property
    def cases(self) -> list[CaseInfo]:
        return [find_case(name) for name in self.stories]

    def relative(self, page: str) -> str:
        return posixpath.relpath(page, posixpath.dirname(self.page) or ".")

    def link(self, case: CaseInfo, anchor: str = "") -> str:
        return f"[{plain(self.stories[case.name].title)}]({self.relative(f'cases/{case.name}.md')}{anchor})"

    def chart(self, figure: Figure, alt: str) -> str:
        """Store a chart in both forms. The stylesheet shows the one that suits the theme."""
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
        """What each source has to show, in labelled tabs unless it is only the first."""
        shown = {source.label: text for source in self.sources if (text := render(source))}
        if not shown:
            return f"Not measured with the present code. Run `{command}`."
        first, *others = self.sources
        if list(shown) == [first.label]:
            note = f"\n\n{first.label} only. For your own, run `{command}`.\n{{ .provenance }}"
            return shown[first.label] + (note if any(other.results for other in others) else "")
        return "\n\n".join(
            f'=== "{label}"\n\n{textwrap.indent(text, "    ")}' for label, text in shown.items()
        )


def fenced(text: str, language: str = "python") -> str:
    return f"```{language}\n{text.strip()}\n```"


def printed(text: str) -> str:
    """A program's output, which there is no point in copying."""
    return fenced(text, "{ .text .wrapped .no-copy }")


def folded(title: str, text: str) -> str:
    return f'??? note "{title}"\n\n{textwrap.indent(text, "    ")}'


def plain(text: str) -> str:
    """Keep a docstring's underscores and angle brackets from being read as markup."""
    return html.escape(text, quote=False).replace("_", r"\_").replace("*", r"\*").replace("|", r"\|")
