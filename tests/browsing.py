"""A real browser, and what tests ask of a page in it."""

import re
import shutil
from contextlib import contextmanager
from urllib.parse import unquote, urldefrag

import pytest

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
HTML = {"Accept": "text/html"}
PHONE = {"width": 360, "height": 740}


@contextmanager
def page_in_browser():
    api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not BROWSER:
        pytest.skip("no Chromium on PATH")
    with api.sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=BROWSER).new_context()
        context.set_default_timeout(120_000)
        context.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        yield context.new_page()


def dead_links(page):
    """Return the links to no place on the page, to no page of the server, or to any file."""

    def leads_somewhere(link):
        address, fragment = urldefrag(link)
        if address == urldefrag(page.url).url:
            return not fragment or page.locator(f"[id='{unquote(fragment)}']").count()
        return (
            address.startswith("http://127.0.0.1:") and page.request.get(address, headers=HTML).ok
        )

    links = page.locator("a").evaluate_all("links => links.map(link => link.href)")
    return [link for link in set(links) if not leads_somewhere(link)]


def sticks_out(page):
    """Say whether the page as a whole must be scrolled sideways."""
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")
