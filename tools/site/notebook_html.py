"""Makes a page that mkdocs-jupyter rendered small, self-contained and consistent with the rest."""

from pathlib import PurePosixPath

from bs4 import BeautifulSoup
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import Files
from mkdocs.structure.pages import Page

# 600 KB of JupyterLab's CSS, scripts that load from a CDN, and a second copy of each cell for a copy button.
# assets/site.css styles what is left.
UNWANTED = (
    "style, script, link, .jp-Collapser, .jp-InputPrompt, .jp-OutputPrompt, "
    ".zeroclipboard-container, .clipboard-copy-txt, .anchor-link"
)


def tidy(html: str, page: Page, files: Files, address: str) -> str:
    """Return a notebook's HTML with the site's own styles, relative links and a download button."""
    soup = BeautifulSoup(html, "html.parser")
    for element in soup.select(UNWANTED):
        element.extract()
    for block in soup.select(".highlight-ipynb"):
        # Only the install line runs without the cells above it.
        is_install = block.get_text().startswith("%pip install")
        block["class"] = "highlight install wrapped" if is_install else "highlight no-copy"
    for block in soup.select(".jp-RenderedText"):
        block["class"] = "highlight no-copy jp-RenderedText"
    for block in soup.select(".highlight > pre, .jp-RenderedText > pre"):
        code = soup.new_tag("code")
        code.extend(list(block.contents))
        block.append(code)
    for element in soup.select("[tabindex]"):
        del element["tabindex"]
    for cell in soup.select(".jp-CodeCell"):
        cell["data-search-exclude"] = ""
    for link in soup.select(f'a[href^="{address}"]'):
        target = files.get_file_from_path(f"{str(link['href']).removeprefix(address).rstrip('/')}.md")
        if target is None:
            raise PluginError(f"{page.file.src_uri} links to {link['href']}, which is not a page.")
        link["href"] = target.url_relative_to(page.file)
    source = PurePosixPath(page.file.src_uri)
    button = f'<a class="md-button notebook" href="{source.name}" download>Download this notebook</a>'
    soup.select("h1")[0].insert_after(BeautifulSoup(f"<p data-search-exclude>{button}</p>", "html.parser"))
    return str(soup)
