import re
import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from rota.web.signin import Signer

expect.set_options(timeout=30_000)
# The shell is the same engine without the browser's own windows, which cost more than our pages do.
PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    """For one module at a time: Playwright runs an event loop in this thread, which other tests may want."""
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if not program:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a sign-in link. A script error, a breach of the content policy or a request elsewhere fails the test."""
    contexts, faults = [], []

    def open_page(link, **options):
        base = link.partition("/sign-in")[0]
        contexts.append(browser.new_context(base_url=base, **{"locale": "en-GB", "timezone_id": "UTC", **options}))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda request: request.url.startswith(base) or faults.append(request.url))
        page.goto(link)
        page.wait_for_selector("h1:not(:text('Signing in'))", state="attached")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(rota, visit):
    return visit(Signer(rota.token).link(rota.url))


@pytest.fixture
def http(rota):
    """Signed in with a cookie, as a browser is. Its `csrf` is what the pages' forms carry."""
    with httpx.Client(base_url=rota.url, trust_env=False, timeout=60) as client:
        client.get(Signer(rota.token).link(rota.url))
        client.csrf = re.search(r'name="csrf" value="(\w+)"', client.get("/").text)[1]
        yield client


@pytest.fixture
def markup():
    """Text that would add an element with the id `planted`, if a page took it for HTML."""
    return "\"'></textarea></title><b id=planted>&amp;"
