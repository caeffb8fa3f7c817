import os
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

SITE = Path(__file__).parents[2] / "site"
SUB_PATH = "/some/project/"


class UnderSubPath(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        self.directory = str(SITE)
        return super().translate_path(
            path.removeprefix(SUB_PATH) if path.startswith(SUB_PATH) else "/outside"
        )

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def site():
    assert (SITE / "index.html").exists(), "Build the site first: make site"
    return SITE


@pytest.fixture(scope="session")
def base_url(site):
    with ThreadingHTTPServer(("127.0.0.1", 0), UnderSubPath) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{SUB_PATH}"
        server.shutdown()


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    names = [os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, "Install Chromium or Chrome, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def page(browser, base_url):
    """A page whose test fails on a console error, a failed request or a request to anywhere else."""
    problems = []

    def refuse(route):
        problems.append(f"request to {route.request.url}")
        route.abort()

    with browser.new_context(base_url=base_url) as context:
        context.route(lambda url: not url.startswith(base_url), refuse)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("response", lambda response: response.status >= 400 and problems.append(response.url))
        yield page
    assert problems == []
