"""One GET and its redirects: bounded in size and time, and only ever to addresses that the guard has seen."""

import asyncio
import os
import socket
import zlib
from dataclasses import dataclass

import httpx
from addresses import FetchError, Guard, own_addresses

BODY_BYTES = 5_000_000  # before and after decompression
REDIRECTS = 10
CONNECT_SECONDS = 8  # for each address of a host

_HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; Rota web_fetch)",
    "Accept": "text/markdown, text/plain;q=0.9, text/html;q=0.8, */*;q=0.5",
    "Accept-Encoding": "gzip",
}


@dataclass(frozen=True)
class Download:
    url: httpx.URL  # after redirects
    status: int
    type: str  # like text/html; empty if the server gave none
    charset: str | None
    body: bytes
    cut: bool  # there was more than BODY_BYTES

    @property
    def ok(self) -> bool:
        return httpx.codes.is_success(self.status)


def shown(url: httpx.URL) -> str:
    return str(url.copy_with(userinfo=b""))


async def resolve(host: str) -> list[str]:
    try:
        answers = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise FetchError(f"Could not find the host {host}: {error}") from None
    return list(dict.fromkeys(str(answer[4][0]) for answer in answers))


class _GuardedTransport(httpx.AsyncHTTPTransport):
    """Connects to the very address that was checked, so that a second DNS answer has no say."""

    def __init__(self, guard: Guard) -> None:
        # The pool knows a connection by its address, and would lend one host's TLS session to another.
        super().__init__(limits=httpx.Limits(max_keepalive_connections=0))
        self._guard = guard

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if request.url.scheme not in ("http", "https"):
            raise FetchError(f"Only http and https are fetched, not {request.url.scheme}.")
        if not 0 <= (request.url.port or 0) <= 65535:
            raise FetchError(f"{request.url.port} is not a port.")
        host, port = request.url.raw_host.decode(), request.url.port or (443 if request.url.scheme == "https" else 80)
        *others, last = self._guard.permitted(host, await resolve(host), port)
        for address in others:
            try:
                return await self._send(request, host, address)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
        return await self._send(request, host, last)

    async def _send(self, request: httpx.Request, host: str, address: str) -> httpx.Response:
        url, extensions = request.url.copy_with(host=address), {**request.extensions, "sni_hostname": host}
        return await super().handle_async_request(
            httpx.Request("GET", url, headers=request.headers, extensions=extensions)
        )


def guarded_client() -> httpx.AsyncClient:
    """A sandbox's proxy has the same guard. No other is used, because it would look the host up again."""
    if proxy := os.environ.get("ROTA_PROXY"):
        transport = httpx.AsyncHTTPTransport(proxy=proxy)
    else:
        transport = _GuardedTransport(Guard.read(os.environ.get("ROTA_FETCH_ALLOW", ""), own_addresses()))
    timeout = httpx.Timeout(None, connect=CONNECT_SECONDS)
    return httpx.AsyncClient(transport=transport, headers=_HEADERS, timeout=timeout)


async def download(client: httpx.AsyncClient, url: httpx.URL, seconds: float) -> Download:
    try:
        async with asyncio.timeout(seconds):
            return await _follow(client, url)
    except (TimeoutError, httpx.TimeoutException):
        raise FetchError(f"{shown(url)} did not answer in full in time (the limit is {seconds:g} seconds).") from None
    except (httpx.HTTPError, httpx.InvalidURL, zlib.error, UnicodeError) as error:
        raise FetchError(f"Could not fetch {shown(url)}: {str(error) or 'the connection broke'}") from None


async def _follow(client: httpx.AsyncClient, url: httpx.URL) -> Download:
    """Redirects are followed here, as httpx would read their bodies with no bound."""
    request = client.build_request("GET", url)
    for hop in range(REDIRECTS + 1):
        try:
            response = await client.send(request, stream=True)
        except FetchError as error:
            if hop:
                raise FetchError(f"{shown(url)} redirects to {shown(request.url)}. {error}") from None
            raise
        try:
            if not response.next_request:
                return await _read(response)
            request = response.next_request
        finally:
            await response.aclose()
    raise FetchError(f"{shown(url)} redirects more than {REDIRECTS} times.")


async def _read(response: httpx.Response) -> Download:
    raw = bytearray()
    async for chunk in response.aiter_raw():
        raw += chunk
        if len(raw) > BODY_BYTES:
            break
    body, cut = bytes(raw), len(raw) > BODY_BYTES
    encoding = response.headers.get("Content-Encoding", "").lower()
    if body and encoding in ("gzip", "x-gzip", "deflate"):
        unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)
        body = unpacker.decompress(body, BODY_BYTES + 1)
        cut = cut or len(body) > BODY_BYTES
        if not (cut or unpacker.eof):
            raise httpx.DecodingError("its compressed body breaks off")
    elif encoding in ("br", "zstd"):
        raise httpx.DecodingError(f"the server compressed it with {encoding}, which was not asked for")
    type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    return Download(response.url, response.status_code, type, response.charset_encoding, body[:BODY_BYTES], cut)
