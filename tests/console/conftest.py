import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.driving import PROJECT, Console
from tests.support import require

PATIENCE_MS = 30_000
NO_OTHER_HOST = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@pytest.fixture(scope="module")
def browser():
    """One a module: Playwright keeps an event loop running, which async tests elsewhere must not meet."""
    chromium = require("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[NO_OTHER_HOST])


@pytest.fixture(scope="module")
def server(module_serve):
    return module_serve(PROJECT)


@pytest.fixture
def visit(browser):
    """Opens the console of a server. The test fails on any console error, and on any request to another origin."""
    opened = []

    def visit(server, path="/console", **options):
        context = browser.new_context(**{"viewport": {"width": 1280, "height": 800}, **options})
        context.set_default_timeout(PATIENCE_MS)
        console = Console(context.new_page(), server)
        opened.append(console)
        console.page.goto(server.url + path)
        return console

    yield visit
    seen = [(console.errors, list(console.foreign_requests)) for console in opened]
    for console in opened:
        console.page.context.close()
    assert seen == [([], [])] * len(opened)


@pytest.fixture
def console(visit, server):
    return visit(server)
