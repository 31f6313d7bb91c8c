"""The HTTP proxy of one sandboxed program. It runs outside, and connects only to addresses that the guard has passed.

Descriptor 3 is where connections come from. Standard input has one JSON line, `{"allowed", "search", "onward"}`.
Each line of output is for the step's log. All that comes from the sandbox is untrusted.
"""

import asyncio
import base64
import contextlib
import json
import re
import socket
import sys
from asyncio import StreamReader, StreamWriter
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote, urlsplit

from rota.core import limits
from rota.runners.addresses import FetchError, Guard, own_addresses
from rota.runners.sandbox.frames import CHUNK
from rota.runners.sandbox.tunnels import MOST_UNREAD, Reset, Tunnels, reset_on_close

_BLANK_LINE = b"\r\n\r\n"
_AUTHORITY = rb"(?:(?P<name>[\w.-]{1,254})|\[(?P<address>[0-9a-f:.]{2,45})\])(?::(?P<port>\d{1,5}))?"
_CONNECT = re.compile(rb"CONNECT %s HTTP/1\.[01]" % _AUTHORITY, re.IGNORECASE)
_PLAIN = re.compile(rb"(?P<method>\S+) http://(?:[^\s/@]*@)?%s(?P<rest>(?:[/?]\S*)? HTTP/1\.[01])" % _AUTHORITY, re.I)
_OF_ONE_HOP = (b"connection:", b"keep-alive:", b"proxy-")
_BROKEN = (OSError, EOFError, asyncio.LimitOverrunError)

Stream = tuple[StreamReader, StreamWriter]


class Refusal(Exception):
    def __init__(self, status: int, why: str) -> None:
        super().__init__(why)
        self.status = status


@dataclass(frozen=True)
class Request:
    host: str
    port: int
    head: bytes | None  # for the server; None for a CONNECT


def parse(head: bytes) -> Request:
    line, _, headers = head.partition(b"\r\n")
    tunnel = _CONNECT.fullmatch(line)
    found = tunnel or _PLAIN.fullmatch(line)
    if not found or not 0 < (port := int(found["port"] or (0 if tunnel else 80))) < 65536:
        raise Refusal(400, "A sandbox's proxy takes CONNECT HOST:PORT, or a request for a whole http URL.")
    host = (found["name"] or found["address"]).decode()
    if tunnel:
        return Request(host, port, None)
    return Request(host, port, _closing(b"%s /%s\r\n%s" % (found["method"], found["rest"].removeprefix(b"/"), headers)))


def _closing(head: bytes) -> bytes:
    """A connection leads to one server, so neither end may keep it for a second request."""
    lines = [line for line in head.split(b"\r\n") if line and not line.lower().startswith(_OF_ONE_HOP)]
    return b"\r\n".join([*lines, b"Connection: close"]) + _BLANK_LINE


async def _copy(reader: StreamReader, writer: StreamWriter, broke: Reset, is_answer: bool = False) -> None:
    try:
        while is_answer:
            head = await reader.readuntil(_BLANK_LINE)
            is_answer = head[9:10] == b"1"  # such as 100 Continue, after which the real one comes
            writer.write(head if is_answer else _closing(head))
            await writer.drain()
        while data := await reader.read(CHUNK):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
    except (EOFError, NotImplementedError):  # TLS, to a company's proxy, cannot close one way only
        writer.close()
    except _BROKEN:
        broke()
        writer.close()


class Proxy:
    def __init__(self, allowed: str, search: str | None, onward: str | None) -> None:
        self._allowed, self._search, self._onward = allowed, search, onward or ""
        self._own = own_addresses()
        self._open = 0
        self._unheard: list[asyncio.Task[None]] = []  # answers whose callers have stopped sending, and mostly have left
        self._told: set[str] = set()

    async def serve(self, reader: StreamReader, writer: StreamWriter, broke: Reset | None = None) -> None:
        """`broke` is for a caller whose connection is not the writer's own."""
        broke = broke or partial(reset_on_close, writer)
        self._open += 1
        with contextlib.closing(writer), contextlib.suppress(*_BROKEN):
            try:
                if self._open > limits.SANDBOX_CONNECTIONS:
                    self._make_room()
                await self._join(parse(await self._head(reader)), reader, writer, broke)
            except Refusal as refusal:
                await self._refuse(refusal, reader, writer)
            finally:
                self._open -= 1

    def _make_room(self) -> None:
        """Or callers that gave up on silent servers would use up the limit for good."""
        if not self._unheard:
            raise Refusal(503, f"Refused: the limit is {limits.SANDBOX_CONNECTIONS} connections at once.")
        self._unheard.pop(0).cancel()

    async def _head(self, reader: StreamReader) -> bytes:
        with contextlib.suppress(asyncio.LimitOverrunError):
            if len(head := await reader.readuntil(_BLANK_LINE)) <= limits.PROXY_HEAD_BYTES:
                return head
        raise Refusal(431, f"Refused: the limit for a request's headers is {limits.PROXY_HEAD_BYTES:,} bytes.")

    async def _join(self, request: Request, reader: StreamReader, writer: StreamWriter, broke: Reset) -> None:
        from_server, to_server = await self._connect(request.host, request.port)
        with contextlib.closing(to_server):
            if request.head:
                to_server.write(request.head)
            else:
                writer.write(b"HTTP/1.1 200 Connected" + _BLANK_LINE)
            answer = asyncio.create_task(_copy(from_server, writer, broke, is_answer=bool(request.head)))
            await _copy(reader, to_server, partial(reset_on_close, to_server))
            self._unheard.append(answer)
            await asyncio.wait([answer])
            if answer in self._unheard:
                self._unheard.remove(answer)
            if answer.cancelled():
                broke()
                writer.transport.abort()  # a close would keep it open for as long as it is not read

    async def _connect(self, host: str, port: int) -> Stream:
        """The host is looked up once, so a second DNS answer has no say."""
        try:
            guard = Guard.read(self._allowed, self._own).opened_to(self._search)
            answers = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
            passed = guard.permitted(host, list(dict.fromkeys(str(answer[4][0]) for answer in answers)), port)
        except FetchError as error:
            raise Refusal(403, str(error)) from None
        except (OSError, UnicodeError) as error:
            raise Refusal(502, f"Could not find the host {host}: {error}") from None
        for address in passed:
            try:
                async with asyncio.timeout(limits.PROXY_PATIENCE.total_seconds()):
                    if self._onward and guard.is_outside(address):
                        return await self.through_onward(address, port)
                    return await asyncio.open_connection(address, port)
            except (*_BROKEN, ValueError) as error:
                cause = str(error) or "it gave no answer in time"
        raise Refusal(502, f"Could not connect to {host}, port {port}: {cause}")

    async def through_onward(self, address: str, port: int) -> Stream:
        """It is given the address, because it would look a name up again."""
        try:
            url = urlsplit(self._onward if "//" in self._onward else f"http://{self._onward}")
            usual_port = {"http": 80, "https": 443}[url.scheme]
            own_port = url.port or usual_port
        except (KeyError, ValueError):  # whose words could hold its password
            raise ValueError("the proxy that sandbox_env names is no http or https URL") from None
        reader, writer = await asyncio.open_connection(url.hostname, own_port, ssl=url.scheme == "https")
        target = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
        lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
        if url.username:
            login = base64.b64encode(unquote(f"{url.username}:{url.password or ''}").encode())
            lines.append(f"Proxy-Authorization: Basic {login.decode()}")
        writer.write("\r\n".join(lines).encode() + _BLANK_LINE)
        if (status := (await reader.readuntil(_BLANK_LINE))[9:12]) != b"200":
            writer.close()
            raise ValueError(f"the proxy that sandbox_env names answered {int(status)}")
        return reader, writer

    async def _refuse(self, refusal: Refusal, reader: StreamReader, writer: StreamWriter) -> None:
        """Many programs show only the status, so the log is told too, and first."""
        why = " ".join(str(refusal).split())
        if why not in self._told and len(self._told) < limits.PROXY_NOTES:
            self._told.add(why)
            print(f"The sandbox's network: {why}", flush=True)
        body = f"{why}\n".encode()
        head = f"HTTP/1.1 {refusal.status} {why}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}"
        writer.write(_closing(head.encode("ascii", "replace")) + body)
        writer.write_eof()
        async with asyncio.timeout(1):  # to close with input unread would reset the connection, and lose the answer
            while await reader.read(CHUNK):
                pass


async def main() -> None:
    proxy, door = Proxy(**json.loads(sys.stdin.readline())), socket.socket(fileno=3)
    if door.family == socket.AF_INET:
        await (await asyncio.start_server(proxy.serve, sock=door, backlog=socket.SOMAXCONN)).serve_forever()
    else:
        reader, writer = await asyncio.open_connection(sock=door)
        writer.transport.set_write_buffer_limits(MOST_UNREAD)
        await Tunnels(writer.write).listen(reader, proxy.serve, writer.drain)


if __name__ == "__main__":
    asyncio.run(main())
