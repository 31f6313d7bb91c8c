"""Finds the best text for a URL: its Markdown twin, llms.txt, plain text, or what its HTML holds."""

import asyncio
import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

import httpx
import reading
from addresses import FetchError
from download import Download, download, guarded_client, shown

PAGE_SECONDS = 30
GUESS_SECONDS = 5

Source = Literal["twin", "llms.txt", "markdown", "text", "html"]

_TEXT_TYPES = ("text/plain", *reading.MARKDOWN_TYPES, *reading.UNKNOWN_TYPES)


@dataclass(frozen=True)
class Found:
    source: Source
    download: Download
    text: str


def guesses(url: httpx.URL) -> list[httpx.URL]:
    """Where a site may keep this page as Markdown, the best first."""
    path = url.raw_path.decode()
    if url.query:  # a file would know nothing of the query
        paths = []
    elif path == "/":
        paths = ["/index.md", "/index.html.md", "/llms.txt"]
    elif path.endswith("/"):
        paths = [f"{path.rstrip('/')}.md", f"{path}index.md", f"{path}index.html.md"]
    elif page := re.fullmatch(r"(?i)(.*)\.html?", path):
        paths = [f"{path}.md", f"{page[1]}.md"]
    else:
        paths = [] if path.lower().endswith((".md", ".txt")) else [f"{path}.md"]
    return [url.copy_with(raw_path=path.encode(), fragment=None) for path in paths]


async def best_text(url: httpx.URL, page_only: bool) -> Found:
    async with guarded_client() as client:
        # The page comes first: its redirects say where to look, and its type whether to look at all.
        page = await download(client, url, PAGE_SECONDS)
        may_have_twin = not page.ok or page.type in ("text/plain", *reading.HTML_TYPES, *reading.UNKNOWN_TYPES)
        if may_have_twin and not page_only:
            for found in await asyncio.gather(*(_twin(client, guess) for guess in guesses(page.url))):
                if found:
                    return found
    return _itself(page)


async def _twin(client: httpx.AsyncClient, url: httpx.URL) -> Found | None:
    suffix = PurePosixPath(url.path).suffix
    got = await _look(client, url)
    if not got or got.type not in _TEXT_TYPES or not got.url.path.endswith(suffix):
        return None
    text = reading.decoded(got)
    if not text.strip() or reading.is_html_document(text) or reading.is_binary(got, text):
        return None
    # Some sites answer every path with the same "not found" text, and a status of 200.
    control = await _look(client, url.join(f"rota-no-such-page{suffix}"))
    if control and _without_own_path(control) == _without_own_path(got):
        return None
    return Found("twin" if suffix == ".md" else "llms.txt", got, text)


async def _look(client: httpx.AsyncClient, url: httpx.URL) -> Download | None:
    try:
        got = await download(client, url, GUESS_SECONDS)
    except FetchError:  # only a guess, and the page is in hand
        return None
    return got if got.ok else None


def _without_own_path(got: Download) -> bytes:
    return got.body.replace(got.url.raw_path, b"")


def _itself(page: Download) -> Found:
    text = reading.decoded(page)
    if not page.ok:
        status = f"{page.status} {httpx.codes.get_reason_phrase(page.status)}".strip()
        explains = page.type.endswith(("json", "plain"))  # an API says what was wrong
        raise FetchError(f"{shown(page.url)} answered {status}. {text[:300] if explains else ''}".strip())
    if reading.is_binary(page, text):
        raise FetchError(f"{shown(page.url)} is not text ({page.type or 'no type given'}), so it cannot be read.")
    if page.type in reading.HTML_TYPES or (page.type in reading.UNKNOWN_TYPES and reading.is_html_document(text)):
        return Found("html", page, reading.extracted(page, text))
    return Found("markdown" if page.type in reading.MARKDOWN_TYPES else "text", page, text)
