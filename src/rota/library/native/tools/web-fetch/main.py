"""Reads a URL as text, a part at a time."""

import asyncio
import re
from collections.abc import Callable
from typing import Any

import httpx
from addresses import FetchError
from download import BODY_BYTES, shown
from sources import Source, best_text

PART_CHARS = 20_000
MOST_CHARS = 50_000

_WORDS: dict[Source, str] = {
    "twin": "the page's Markdown twin",
    "llms.txt": "the site's llms.txt (for the page itself, pass page_only)",
    "markdown": "Markdown, as served",
    "text": "plain text, as served",
    "html": "text extracted from HTML",
}


def execute(params: dict[str, Any], progress: Callable[[str], None]) -> dict[str, Any]:
    url = _url(params["url"])
    offset, most = params.get("offset", 0), params.get("max_chars", PART_CHARS)
    if offset < 0 or offset % 1:
        raise FetchError(f"offset must be a whole number from 0 up, not {offset}.")
    if not 1 <= most <= MOST_CHARS or most % 1:
        raise FetchError(f"max_chars must be a whole number from 1 to {MOST_CHARS}, not {most}.")

    progress(f"Fetching {shown(url)}")
    found = asyncio.run(best_text(url, params.get("page_only", False)))

    total, start = len(found.text), int(offset)
    if start and start >= total:
        raise FetchError(f"offset {start} is past the end: the text has {total} characters.")
    end = min(start + int(most), total)
    head = [f"URL: {shown(found.download.url)}", f"Source: {_WORDS[found.source]}"]
    if start or end < total:
        onward = f"To read on, pass offset {end}." if end < total else "This is the last part."
        head.append(f"Characters {start} to {end} of {total}. {onward}")
    if found.download.cut:
        head.append(f"Only the first {BODY_BYTES:,} bytes were downloaded; the rest cannot be read.")
    details = {
        "url": shown(found.download.url),
        "source": found.source,
        "total_chars": total,
        "next_offset": end if end < total else None,
        "cut": found.download.cut,
    }
    return {"text": "\n".join([*head, "", found.text[start:end] or "(The reply is empty.)"]), "details": details}


def _url(typed: str) -> httpx.URL:
    text = typed.strip().removeprefix("<").removesuffix(">")
    has_scheme = re.match(r"(?i)[a-z][a-z0-9+.-]*:(?!\d+(/|$))", text)  # `host:8080/` has none
    try:
        url = httpx.URL(text if has_scheme else f"https://{text}")
    except (httpx.InvalidURL, UnicodeError) as error:
        raise FetchError(f"{typed[:200]!r} is not a URL: {error}") from None
    if url.scheme not in ("http", "https") or not url.raw_host:
        raise FetchError(f"{typed[:200]!r} is not an http or https URL.")
    return url.copy_with(fragment=None)
