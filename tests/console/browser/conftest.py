"""Debian's Chromium, and a service to point it at."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from testbed.harness import require_tool
from testbed.service import PASSWORD
from tests.console.browser.support import log_in
from treadid.console.credentials import Credentials

QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
PATIENCE_MS = 60_000

expect.set_options(timeout=PATIENCE_MS)


# One browser a module. While Playwright's event loop is open, other tests cannot call asyncio.run.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # The whole browser would build its own windows for each test, which takes a fifth longer.
        chromium = require_tool("chromium-headless-shell")
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET.split())


@pytest.fixture
def new_page(browser):
    """Opens pages that must end without a script error, an alert or a request to anywhere else."""
    trouble = []

    def watch(page):
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on(
            "console", lambda line: "Security Policy" in line.text and trouble.append(line.text)
        )
        page.on("request", lambda asked: "//127.0.0.1:" in asked.url or trouble.append(asked.url))

    def open_page(**options):
        context = stack.enter_context(browser.new_context(**{"locale": "en-GB"} | options))
        context.set_default_timeout(PATIENCE_MS)
        context.on("page", watch)
        return context.new_page()

    with ExitStack() as stack:
        yield open_page
    assert trouble == []


@pytest.fixture
def console(new_page):
    """Logs the first administrator in to a rig, at a page."""

    def open_console(rig, at="live", **options):
        Credentials(rig.store).set_password(PASSWORD)
        return log_in(new_page(**options), rig.settings.console.port, at)

    return open_console
