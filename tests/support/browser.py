"""Headless Chromium, for pages that are opened from disk."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from support.servers import require


@contextmanager
def browser_page(*, width=1400, height=1000):
    """Yields a Playwright page with no network. A script error or a failed request fails the test."""
    from playwright.sync_api import sync_playwright

    found = shutil.which("chromium") or shutil.which("chromium-browser") or "chromium"
    chromium = require(Path(found), "install Chromium and put it on PATH")
    problems = []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(viewport={"width": width, "height": height}, offline=True)
        page.on("pageerror", lambda error: problems.append(str(error)))
        # A reload aborts whatever was still loading.
        page.on("requestfailed", lambda request: "ABORTED" in request.failure or problems.append(request.url))
        yield page
    assert not problems
