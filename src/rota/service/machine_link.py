"""HTTP to one other daemon. Imported only once a machine is used, because httpx is slow to load.

A request has no time limit, since a wait or a stream may be silent for long. Instead, whenever the machine has been
silent for a moment it is asked for its health, and a request is given up when that goes unanswered.
"""

import asyncio
import contextlib
import math
import ssl
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import httpx
import orjson
from pydantic import TypeAdapter, ValidationError

from rota.core import limits
from rota.core.errors import Invalid, RotaError, Unauthorized, error_class
from rota.core.machines import API, VIA, State, Trouble
from rota.core.views import Failure

T = TypeVar("T")
_STREAMS = ("text/event-stream", "application/x-ndjson")
_WHOLE = ("application/json", "text/plain")
_QUIET_SECONDS = 0.25  # of silence, before its health is asked for
_REMEMBERED_SECONDS = 1.0  # so that a page which asks several things of a stalled machine waits once
_FAILURE = TypeAdapter(Failure)


@dataclass(frozen=True)
class Call:
    token: str = field(repr=False)
    method: str
    path: str  # encoded, below the API, with its query
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    waits: bool = False  # a long poll
    is_wanted: Callable[[], bool] = lambda: True  # it may outlast the gateway, its reader or their rights
    began: float = field(default_factory=time.monotonic)

    @property
    def writes(self) -> bool:
        return self.method != "GET"


@dataclass(frozen=True)
class Answer:
    status: int
    media_type: str
    body: bytes | AsyncGenerator[bytes, None]  # a stream comes in whole lines, and just ends if the machine goes


class Link:
    def __init__(self, name: str, url: str, ca: str | None) -> None:
        self._name, self._url = name, url
        try:
            trust = ssl.create_default_context(cadata=ca)  # with a private CA, that one alone
        except (ssl.SSLError, TypeError, ValueError):
            raise Invalid.field("ca", "that is not a certificate in PEM form") from None
        # Bare transports: they follow no redirect, keep no cookie and take no proxy from the environment.
        self._reads = httpx.AsyncHTTPTransport(trust, limits=httpx.Limits(max_keepalive_connections=8))
        # A write gets a new connection: on one that had gone stale, nobody could tell whether it arrived.
        self._writes = httpx.AsyncHTTPTransport(trust, limits=httpx.Limits(max_keepalive_connections=0))
        self._heard = self._missed = -math.inf
        self._probe: asyncio.Task[None] | None = None

    async def aclose(self) -> None:
        await self._reads.aclose()

    async def send(self, call: Call) -> Answer:
        """Raises the machine's own refusals as they came, and `Trouble` when it fails to answer."""
        unsent = " Nothing was sent." if call.writes else ""
        if self._missed > self._heard:
            with self._explained(unsent):
                if time.monotonic() - self._missed < _REMEMBERED_SECONDS:
                    raise TimeoutError
                if call.writes:  # or it would wait in a stalled machine's buffer, and take effect at any time
                    await self._ask_for_health(call.token)
        doubt = " The outcome is unknown: the request may have taken effect, so look before you repeat it."
        with self._explained(unsent, doubt if call.writes else ""):
            response = await self._watched(self._open(call), call)
            media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
            if response.status_code == 200 and media_type in _STREAMS:
                return Answer(200, media_type, self._lines(response, call))
            try:
                body = _without_token(await self._watched(self._read(response), call), call)
            finally:
                await response.aclose()
            if 200 <= response.status_code < 300 and media_type in _WHOLE:
                return Answer(response.status_code, media_type, body)
        raise self._refusal(response.status_code, body, doubt if call.writes else "")

    async def _open(self, call: Call) -> httpx.Response:
        headers = {**call.headers, "Authorization": f"Bearer {call.token}", VIA: "1", "Accept-Encoding": "identity"}
        request = httpx.Request(
            call.method,
            f"{self._url}{API}/{call.path}",
            headers=headers,
            content=call.body,
            extensions={"timeout": {"connect": limits.MACHINE_PATIENCE_SECONDS + _QUIET_SECONDS}},
        )
        if call.writes:
            return await self._writes.handle_async_request(request)
        try:
            return await self._reads.handle_async_request(request)
        except (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError):  # a stale connection, perhaps
            return await self._writes.handle_async_request(request)

    async def _read(self, response: httpx.Response) -> bytes:
        """A daemon sends a whole answer at once, so one that stops halfway is lost, however well the machine is."""
        content, pieces = bytearray(), response.aiter_raw()
        while True:
            async with asyncio.timeout(limits.MACHINE_WRITE_PATIENCE.total_seconds()):
                if not (piece := await anext(pieces, b"")):
                    return bytes(content)
            self._heard = time.monotonic()
            content += piece
            _require_bounded(content)

    async def _lines(self, response: httpx.Response, call: Call) -> AsyncGenerator[bytes, None]:
        pieces, rest = response.aiter_raw(), bytearray()
        try:
            with contextlib.suppress(httpx.TransportError, OSError, _TooLong):
                while (piece := await self._watched(anext(pieces, b""), call)) and call.is_wanted():
                    self._heard = time.monotonic()
                    lines, newline, tail = piece.rpartition(b"\n")
                    if newline:
                        yield _without_token(bytes(rest) + lines + newline, call)
                        rest.clear()
                    rest += tail
                    _require_bounded(rest)
        finally:
            await asyncio.shield(response.aclose())

    async def _watched(self, work: Awaitable[T], call: Call) -> T:
        task, watch = asyncio.ensure_future(work), asyncio.create_task(self._until_stalled(call))
        try:
            await asyncio.wait((task, watch), return_when=asyncio.FIRST_COMPLETED)
            if not task.done():
                raise watch.result()
            return task.result()
        finally:
            task.cancel()
            watch.cancel()

    async def _until_stalled(self, call: Call) -> Exception:
        """Giving up a write or a wait loses something, so those outlast a stall that begins on their way."""
        began = asked = time.monotonic()
        long = limits.MACHINE_WRITE_PATIENCE.total_seconds()
        while True:
            await asyncio.sleep(max(max(asked, self._heard) + _QUIET_SECONDS - time.monotonic(), 0.01))
            if not call.is_wanted():
                return ConnectionAbortedError()
            try:
                if time.monotonic() - self._heard > _QUIET_SECONDS:
                    asked = time.monotonic()
                    await self._ask_for_health(call.token)
            except (httpx.TransportError, OSError, _TooLong) as error:
                # A daemon that is stopping refuses new connections, and still ends what it had begun.
                taken = self._heard > call.began or not isinstance(error, TimeoutError)
                patient = call.waits or (call.writes and taken)
                if not patient or time.monotonic() - max(began, self._heard) > long:
                    return TimeoutError()

    async def _ask_for_health(self, token: str) -> None:
        """One question serves all who wait. Any answer is a sign of life."""

        async def ask() -> None:
            try:
                async with asyncio.timeout(limits.MACHINE_PATIENCE_SECONDS):
                    async with contextlib.aclosing(await self._open(Call(token, "GET", "health"))) as response:
                        await self._read(response)
            except TimeoutError:
                self._missed = time.monotonic()
                raise
            self._heard = time.monotonic()

        if not self._probe or self._probe.done():
            self._probe = asyncio.create_task(ask())
            self._probe.add_done_callback(lambda probe: probe.cancelled() or probe.exception())  # all may have left
        await asyncio.shield(self._probe)

    @contextlib.contextmanager
    def _explained(self, unsent: str, sent: str | None = None) -> Iterator[None]:
        """`unsent` ends the message if no connection was made, and `sent` if one was."""
        sent = unsent if sent is None else sent
        try:
            yield
        except httpx.ConnectError as error:
            cause = _root_of(error)
            if isinstance(cause, ssl.SSLCertVerificationError):
                what = f"has a certificate that is not trusted ({cause.verify_message}). --ca names a private CA."
                raise self._failure("untrusted", what + unsent) from None
            why = getattr(cause, "strerror", None) or cause
            raise self._failure("down", f"is down or out of reach ({why}).{unsent}") from None
        except httpx.ConnectTimeout:
            raise self._failure("slow", f"is slow or out of reach: it does not answer.{unsent}") from None
        except TimeoutError:
            raise self._failure("slow", f"is slow or out of reach: it does not answer.{sent}") from None
        except ConnectionAbortedError:
            what = f"is no longer reached from here: this daemon is stopping, or your access has ended.{sent}"
            raise self._failure("down", what) from None
        except (httpx.TransportError, OSError):
            raise self._failure("down", f"broke off before it had answered.{sent}") from None
        except _TooLong:
            what = f"sent more than the limit of {limits.MACHINE_ANSWER_BYTES >> 20} MiB.{sent}"
            raise self._failure("incompatible", what) from None

    def _refusal(self, status: int, body: bytes, doubt: str) -> RotaError:
        try:
            failure = _FAILURE.validate_python(orjson.loads(body)) if 400 <= status < 600 else None
        except (orjson.JSONDecodeError, ValidationError):
            failure = None
        kind = error_class(failure["code"]) if failure else RotaError
        if status == 401 or issubclass(kind, Unauthorized):
            return self._failure("rejected", f"refuses the token. `rota machine token {self._name}` stores another.")
        if 300 <= status < 400:
            return self._failure("incompatible", f"answered with a redirect ({status}), which is not followed.{doubt}")
        if not failure:
            state: State = "down" if status in (502, 503, 504) else "incompatible"  # so says a proxy before it
            return self._failure(state, f"answered {status}, and not as a Rota daemon does.{doubt}")
        error = RotaError(failure["message"], failure["problems"])
        error.code, error.http_status = failure["code"], status
        return error

    def _failure(self, state: State, what: str) -> Trouble:
        return Trouble(state, f"The machine {self._name} {what}")


class _TooLong(Exception):
    pass


def _require_bounded(content: bytearray) -> None:
    if len(content) > limits.MACHINE_ANSWER_BYTES:
        raise _TooLong


def _without_token(content: bytes, call: Call) -> bytes:
    """A command that ran there may have printed it."""
    return content.replace(call.token.encode(), b"[redacted]")


def _root_of(error: BaseException) -> BaseException:
    while (cause := error.__cause__ or error.__context__) and not isinstance(error, ssl.SSLCertVerificationError):
        error = cause
    return error
