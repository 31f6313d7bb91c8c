"""One question to a SearXNG server, and what each kind of refusal means."""

import asyncio
import json
import os
from typing import Any

import httpx

SECONDS = 30
REPLY_BYTES = 5_000_000

_SET_IT = "Run `rota settings set searxng_url URL`, or set ROTA_SEARXNG_URL."
_MEANINGS = {
    401: "It wants a login: put it in the URL, as https://NAME:PASSWORD@HOST.",
    403: "JSON is probably off. In its settings.yml, set `search.formats: [html, json]`, and restart it.",
    404: f"No SearXNG is at this path. {_SET_IT}",
    429: "Its limiter turns programs away. Add this machine to `pass_ip` in its limiter.toml, or switch it off.",
}


class SearchError(Exception):
    """Its message names the cause, for a person or a model."""


def ask(setting: str, question: dict[str, str]) -> dict[str, Any]:
    url = _endpoint(setting.strip())
    server = f"SearXNG at {url.scheme}://{url.netloc.decode()}"  # never its password
    try:
        response, body = asyncio.run(_get(url.copy_merge_params({**question, "format": "json"})))
    except TimeoutError:
        raise SearchError(f"{server} did not answer within {SECONDS:g} seconds.") from None
    except httpx.HTTPError as error:
        cause = str(error) or "the connection broke"
        raise SearchError(f"Could not reach {server}: {cause}. Check that it runs, and searxng_url.") from None

    if response.is_redirect:
        if any(word.startswith("!!") for word in question["q"].split()):
            raise SearchError("With `!!`, SearXNG redirects to another site and gives no results. Search without it.")
        target = response.headers.get("Location", "").partition("?")[0]
        raise SearchError(f"{server} redirects to {target}. If it has moved there, change searxng_url.")
    try:
        reply = json.loads(body)
    except ValueError:
        reply = None
    if not response.is_success:
        said = reply.get("error") if isinstance(reply, dict) else None
        cause = _MEANINGS.get(response.status_code) or str(said or "")[:300]
        raise SearchError(f"{server} answered {response.status_code} {response.reason_phrase}. {cause}".strip())
    if not isinstance(reply, dict) or not isinstance(reply.get("results"), list):
        raise SearchError(f"{server} did not answer with search results. Is that a SearXNG server? {_SET_IT}")
    return reply


def _endpoint(setting: str) -> httpx.URL:
    if not setting:
        raise SearchError(f"web_search needs a SearXNG server, and none is set. {_SET_IT}")
    try:
        url = httpx.URL(setting)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise SearchError(f"searxng_url is not an http or https URL. {_SET_IT}")
    # People paste the address of the search page as often as that of the server.
    return url.copy_with(path=url.path.rstrip("/").removesuffix("/search") + "/search")


async def _get(url: httpx.URL) -> tuple[httpx.Response, bytes]:
    body = bytearray()
    proxy = os.environ.get("ROTA_PROXY")  # a sandbox's, without which `localhost` would be the sandbox itself
    async with (
        asyncio.timeout(SECONDS),
        httpx.AsyncClient(timeout=None, proxy=proxy, headers={"User-Agent": "Rota web_search"}) as client,
        client.stream("GET", url) as response,
    ):
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > REPLY_BYTES:
                raise SearchError(f"SearXNG's reply is over {REPLY_BYTES:,} bytes.")
    return response, bytes(body)
