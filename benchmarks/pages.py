"""Opening the dashboard's pages, over plain HTTP and in Chromium."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.request import ProxyHandler, Request, build_opener

from playwright.sync_api import sync_playwright

from benchmarks.measuring import require
from tests.harness import Rota, wait_until

CHROMIUM = shutil.which("chromium")
_OPENER = build_opener(ProxyHandler({}))
# By the browser's own clock: the page is painted, and its scripts have loaded and run.
_USABLE_MS = """() => {
    const [paint] = performance.getEntriesByName("first-contentful-paint");
    const [{ loadEventEnd }] = performance.getEntriesByType("navigation");
    return paint && loadEventEnd && Math.max(paint.startTime, loadEventEnd);
}"""


def fetch(rota: Rota, path: str, shows: str) -> None:
    with _OPENER.open(Request(rota.url + path, headers={"Authorization": f"Bearer {rota.token}"})) as response:
        require(shows.encode() in response.read(), f"the page {path} does not show {shows!r}")


@contextmanager
def browser(rota: Rota) -> Iterator[Callable[[str, str], float]]:
    """Gives a function of a path and a text that the page must show: the milliseconds until it is usable."""
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])

        def usable_ms(path: str, shows: str) -> float:
            with chromium.new_context() as context:
                door = context.new_page()  # as a person signs in, so that requests go through the service worker
                door.goto(rota.cli("token", "--link").stdout.strip())
                door.wait_for_selector("h1:text('Overview')")
                door.wait_for_load_state()
                context.new_cdp_session(door).send("Network.clearBrowserCache")
                door.close()
                page, faults = context.new_page(), list[object]()
                page.on("pageerror", lambda error: faults.append(error))
                page.goto(rota.url + path)
                ms = wait_until(lambda: page.evaluate(_USABLE_MS))
                require(not faults and shows in page.inner_text("main"), f"{path} does not show {shows!r}: {faults}")
                return float(ms)

        yield usable_ms
