"""A program in a container, reached through `hosts/relay.py` over the streams of one `exec`."""

import asyncio
import contextlib
import json
import os
import socket
from collections.abc import Awaitable, Callable

from rota.runners.process import Sink
from rota.runners.sandbox.frames import CHUNK, frame, read_frame

_KILL_PATIENCE = 8  # more than the keeper's own
_EXIT_CODES = range(-64, 256)  # code inside can write to the relay's stream


class Relayed:
    def __init__(
        self,
        client: asyncio.subprocess.Process,
        order: dict[str, object],
        sinks: dict[bytes, Sink],
        leave: Callable[[bool], Awaitable[bool]],
        line: socket.socket | None,
    ) -> None:
        """`leave(force)` gives the container back, and is true if it stopped it. `line` leads to its proxy."""
        loop = asyncio.get_running_loop()
        self._client, self._sinks, self._leave = client, sinks, leave
        self._dismissed = self._interrupted = False
        self._line = line
        self._to_proxy: asyncio.StreamWriter | None = None
        self.error: OSError | None = None
        self.exceeded: str | None = None
        self.exited: asyncio.Future[int | None] = loop.create_future()
        self.gone: asyncio.Future[bool] = loop.create_future()
        self._send(b"s", json.dumps(order).encode())
        self._listening = asyncio.create_task(self._listen())
        self._following = asyncio.create_task(self._follow())

    def write(self, data: bytes) -> None:
        self._send(b"i", data)

    def feed(self, data: bytes) -> None:
        self.write(data)
        self._send(b"c", b"")

    def close_stdin(self) -> None:
        """We have no more for it to do, so an `end` that follows is no cancel."""
        self._dismissed = True
        self._send(b"c", b"")

    async def end(self, grace: float) -> bool:
        self._interrupted |= not (self.exited.done() or self._dismissed)
        self._send(b"e", str(grace).encode())
        await asyncio.wait([self._listening], timeout=grace + _KILL_PATIENCE)
        self._listening.cancel()
        return await asyncio.shield(self.gone)

    def _send(self, kind: bytes, content: bytes) -> None:
        assert self._client.stdin
        if not self._client.stdin.is_closing():
            with contextlib.suppress(OSError, RuntimeError):  # it has left, which `_listen` notices
                self._client.stdin.write(frame(kind, content))

    async def _listen(self) -> bool:
        """True if the relay saw every descendant gone."""
        if not self._line:
            return await self._hear()
        from_proxy, self._to_proxy = await asyncio.open_connection(sock=self._line)
        passing = asyncio.create_task(self._pass_in(from_proxy))
        try:
            return await self._hear()
        finally:
            passing.cancel()
            self._to_proxy.close()

    async def _pass_in(self, from_proxy: asyncio.StreamReader) -> None:
        assert self._client.stdin
        with contextlib.suppress(OSError, RuntimeError):
            while data := await from_proxy.read(CHUNK):
                self._send(b"t", data)
                await self._client.stdin.drain()

    async def _hear(self) -> bool:
        assert self._client.stdout
        with contextlib.suppress(EOFError, OSError, ValueError):
            while True:
                kind, content = await read_frame(self._client.stdout)
                if kind in self._sinks:
                    self._sinks[kind](content)
                elif kind == b"t" and self._to_proxy:
                    with contextlib.suppress(OSError, RuntimeError):  # without its proxy, it only has no network
                        self._to_proxy.write(content)
                        await self._to_proxy.drain()
                elif kind == b"m":
                    self.exceeded = "sandbox_memory"
                elif kind == b"n":
                    self.error = OSError(int(content), os.strerror(int(content)))
                elif kind == b"x" and not self.exited.done() and int(content) in _EXIT_CODES:
                    self.exited.set_result(int(content))
                else:
                    return (kind, content) == (b"g", b"1")
        return False

    async def _follow(self) -> None:
        await asyncio.wait([self._listening])
        confirmed = not self._listening.cancelled() and not self._listening.exception() and self._listening.result()
        assert self._client.stdin
        self._client.stdin.close()
        if not confirmed:
            with contextlib.suppress(ProcessLookupError):
                self._client.kill()
        try:
            # The relay is within reach of what it keeps, so a cancel also stops the container, where it can.
            confirmed |= await self._leave(self._interrupted or not confirmed)
        finally:
            if not self.exited.done():
                self.exited.set_result(None)
            self.gone.set_result(confirmed)
