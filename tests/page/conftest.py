"""Debian's Chromium, and tabs that fail a test if a script breaks or another host is asked."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.waiting import PATIENCE

expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="module")
def browser():
    """Not for the session, since Playwright keeps an event loop running in this thread."""
    if not (path := shutil.which("chromium")):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Each call opens a URL as another person."""
    contexts, faults = [], []

    def open_tab(url, **how):
        contexts.append(browser.new_context(**how))
        tab, origin = contexts[-1].new_page(), "/".join([*url.split("/")[:3], ""])
        tab.set_default_timeout(1000 * PATIENCE)
        tab.on("pageerror", lambda error: faults.append(error.stack))
        tab.on("request", lambda each: each.url.startswith(origin) or faults.append(each.url))
        tab.on("console", lambda each: "Content Security" in each.text and faults.append(each.text))
        tab.goto(url)
        return tab

    yield open_tab
    for context in contexts:
        context.close()
    assert faults == []
