"""Many connections in one stream, between a container's relay and its proxy. A container may be in a virtual machine,
which no socket can be handed out of.

Each frame starts with its connection's number. `o` opens one, `d` is data or, empty, its end, `a` asks for the next
data, and `z` says that it broke. Waiting for `a` keeps a slow reader from holding the others up.
"""

import asyncio
import contextlib
import itertools
import socket
import struct
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable

from rota.core import limits
from rota.runners.sandbox.frames import CHUNK, frame, read_frame

Reset = Callable[[], None]  # makes the close that follows a reset
Serve = Callable[[StreamReader, StreamWriter, Reset], Awaitable[None]]

# More than an end that keeps the rules can leave unread. To wait for it sooner could be to wait while it waits for us.
MOST_UNREAD = 2 * limits.SANDBOX_CONNECTIONS * (CHUNK + 1024)


def reset_on_close(writer: StreamWriter) -> None:
    """After a plain close, half an answer of no stated length would look like all of it."""
    with contextlib.suppress(OSError):
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


class _Tunnel:
    def __init__(self, send: Callable[[bytes, bytes], None]) -> None:
        self._send = send
        self._inbox: asyncio.Queue[bytes | None] = asyncio.Queue(3)  # one piece, its end, and a `z`
        self._asked = asyncio.Event()
        self._sending: asyncio.Task[None] | None = None
        self._broken = False

    def hear(self, kind: bytes, content: bytes) -> None:
        if kind == b"a":
            self._asked.set()
            return
        self._inbox.put_nowait(content[:CHUNK] if kind == b"d" else None)
        if kind == b"z" and self._sending:
            self._sending.cancel()

    def reset_on_close(self) -> None:
        self._broken = True

    async def carry(self, reader: StreamReader, writer: StreamWriter) -> None:
        self._sending = asyncio.create_task(self._send_all(reader))
        try:
            while data := await self._inbox.get():
                writer.write(data)
                await writer.drain()
                self._send(b"a", b"")
            if data is not None:
                writer.write_eof()
                await asyncio.wait([self._sending])
            if data is None or not self._inbox.empty():  # only a `z` can follow the end
                reset_on_close(writer)
        except OSError:
            self._send(b"z", b"")
        finally:
            self._sending.cancel()
            writer.close()

    async def _send_all(self, reader: StreamReader) -> None:
        with contextlib.suppress(OSError):
            while data := await reader.read(CHUNK):
                self._asked.clear()
                self._send(b"d", data)
                await self._asked.wait()
        self._send(b"z" if self._broken else b"d", b"")
        if self._broken:
            self.hear(b"z", b"")


class Tunnels:
    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write, self._numbers = write, itertools.count()
        self._tunnels: dict[bytes, _Tunnel] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def carry(self, reader: StreamReader, writer: StreamWriter) -> None:
        """Takes a connection to the other end."""
        number = next(self._numbers).to_bytes(8)
        tunnel = self._add(number)
        self._write(frame(b"o", number))
        await tunnel.carry(reader, writer)
        del self._tunnels[number]

    async def listen(
        self, stream: StreamReader, serve: Serve | None = None, drain: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        """Until the stream ends, or breaks the rules. The proxy's end has a `serve` for what the other end opens."""
        with contextlib.suppress(EOFError, OSError, ValueError, asyncio.QueueFull):
            while True:
                kind, content = await read_frame(stream)
                number, content = content[:8], content[8:]
                if number in self._tunnels:
                    self._tunnels[number].hear(kind, content)
                elif kind == b"o" and serve and len(self._tunnels) < 2 * limits.SANDBOX_CONNECTIONS:
                    task = asyncio.create_task(self._accept(number, self._add(number), serve))
                    self._tasks.add(task)
                    task.add_done_callback(self._tasks.discard)
                elif kind == b"o":
                    self._write(frame(b"z", number))
                if drain:
                    await drain()

    def _add(self, number: bytes) -> _Tunnel:
        self._tunnels[number] = _Tunnel(lambda kind, content: self._write(frame(kind, number + content)))
        return self._tunnels[number]

    async def _accept(self, number: bytes, tunnel: _Tunnel, serve: Serve) -> None:
        near, far = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
        await asyncio.gather(tunnel.carry(*near), serve(*far, tunnel.reset_on_close))
        del self._tunnels[number]
