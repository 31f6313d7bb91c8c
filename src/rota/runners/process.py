"""Starts programs under keepers, and talks to them from the event loop."""

import asyncio
import contextlib
import fcntl
import marshal
import os
import socket
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from rota.home import open_private

Sink = Callable[[bytes], None]
_KEEPER = Path(__file__).with_name("keeper.py")
_CHUNK = 1 << 16
_IDLE_SECONDS = 30
_MOST_FREE = 16


def _send(channel: socket.socket, words: tuple[object, ...], fds: list[int]) -> None:
    body = marshal.dumps(words)  # type: ignore[arg-type]
    message = len(body).to_bytes(4) + body
    with contextlib.suppress(OSError):  # a keeper that has left is noticed when its channel closes
        if rest := message[socket.send_fds(channel, [message], fds) if fds else 0 :]:
            channel.sendall(rest)


class Process:
    """One program and all its descendants."""

    def __init__(
        self, channel: socket.socket, stdin: int, sinks: dict[int, Sink], reuse: Callable[[socket.socket], None]
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._channel, self._sinks = channel, sinks
        self._stdin: int | None = stdin
        self._reuse: Callable[[socket.socket], None] | None = reuse
        self._heard = b""
        self._unsent = bytearray()
        self._close_when_sent = False
        self._swept: asyncio.Future[bool] = self._loop.create_future()
        self.error: OSError | None = None  # it could not be started
        self.exceeded: str | None = None  # the setting whose limit it was killed for
        self.pid = 0
        # The exit code, negative for a signal; None if it never started or its keeper was killed.
        self.exited: asyncio.Future[int | None] = self._loop.create_future()
        # Set when the keeper has left: true if it saw every descendant gone.
        self.gone: asyncio.Future[bool] = self._loop.create_future()
        self._loop.add_reader(channel.fileno(), self._hear)
        for fd in sinks:
            os.set_blocking(fd, False)
            self._loop.add_reader(fd, self._read, fd)
        os.set_blocking(stdin, False)

    def write(self, data: bytes) -> None:
        self._unsent += data
        self._flush()

    def feed(self, data: bytes) -> None:
        """Writes, and then ends its input."""
        self._close_when_sent = True
        self.write(data)

    def close_stdin(self) -> None:
        if self._stdin is not None:
            self._loop.remove_writer(self._stdin)
            os.close(self._stdin)
            self._stdin = None

    async def sweep(self, grace: float) -> bool:
        """Ends every descendant, and leaves the program itself. True if they are confirmed gone."""
        return await self._ask("sweep", grace)

    async def end(self, grace: float) -> bool:
        """Ends the program and every descendant. True if they are confirmed gone."""
        self._leave(await self._ask("end", grace))
        return self.gone.result()

    async def _ask(self, word: str, grace: float) -> bool:
        if not self.gone.done():
            self._swept = self._loop.create_future()
            self.order(word, grace)
            await asyncio.wait([self._swept, self.gone], return_when=asyncio.FIRST_COMPLETED)
        return (self.gone if self.gone.done() else self._swept).result()

    def release(self) -> None:
        """Lets the descendants live on, unwatched."""
        self.order("release")
        for fd in list(self._sinks):
            self._drain(fd)
        for fd in self._sinks:
            # With no reader left, a server's next line of output would kill it.
            os.set_blocking(fd, True)
            subprocess.Popen(["/bin/cat"], stdin=fd, stdout=subprocess.DEVNULL, cwd="/", start_new_session=True)
        self._leave(False, drain=False)

    def abandon(self) -> None:
        """Its keeper ends it, as when the daemon dies. For a helper whose end nobody needs confirmed."""
        self._leave(False)

    def order(self, *words: object) -> None:
        self._reuse = None  # the keeper may have finished already, and would take this for its next start
        _send(self._channel, words, [])

    def _hear(self) -> None:
        try:
            heard = self._channel.recv(_CHUNK)
        except OSError:
            heard = b""
        *lines, self._heard = (self._heard + heard).split(b"\n")
        for word, number in ((line.split()[0], int(line.split()[1])) for line in lines):
            if word == b"pid":
                self.pid = number
            elif word == b"exit":
                self.exited.set_result(number)
            elif word == b"swept" and not self._swept.done():
                self._swept.set_result(bool(number))
            elif word in (b"empty", b"free"):
                self._leave(bool(number), free=word == b"free")
            elif word.startswith(b"sandbox_"):
                self.exceeded = word.decode()
            elif word == b"error":
                self.error = OSError(number, os.strerror(number))
                self._leave(True)
        if not heard:
            self._leave(False)

    def _leave(self, confirmed: bool, drain: bool = True, free: bool = False) -> None:
        if self.gone.done():
            return
        self._loop.remove_reader(self._channel.fileno())
        if free and self._reuse:
            self._reuse(self._channel)
        else:
            self._channel.close()
        self.close_stdin()
        for fd in list(self._sinks):
            if drain:
                self._drain(fd)
            self._close(fd)
        if not self.exited.done():
            self.exited.set_result(None)
        self.gone.set_result(confirmed)

    def _read(self, fd: int) -> bool:
        try:
            data = os.read(fd, _CHUNK)
        except BlockingIOError:
            return False
        if data:
            self._sinks[fd](data)
        else:
            self._close(fd)
        return bool(data)

    def _drain(self, fd: int) -> None:
        for _ in range(32):  # more than a pipe holds; bounded, because a survivor may go on writing
            if not self._read(fd):
                break

    def _close(self, fd: int) -> None:
        if self._sinks.pop(fd, None):
            self._loop.remove_reader(fd)
            os.close(fd)

    def _flush(self) -> None:
        if self._stdin is None:
            return
        try:
            del self._unsent[: os.write(self._stdin, self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()
        if self._unsent:
            self._loop.add_writer(self._stdin, self._flush)
        elif self._close_when_sent:
            self.close_stdin()
        else:
            self._loop.remove_writer(self._stdin)


class Keepers:
    """The source of keepers. Each holds `lock` while it lives, so a new daemon can wait for the last one's."""

    def __init__(self, lock: Path) -> None:
        self._lock = open_private(lock, os.O_RDWR | os.O_CREAT)
        self._forker: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._free: list[socket.socket] = []
        self._retire: asyncio.TimerHandle | None = None

    async def wait_for_earlier(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while True:
                    with contextlib.suppress(BlockingIOError):
                        fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        break
                    await asyncio.sleep(0.01)
        fcntl.flock(self._lock, fcntl.LOCK_SH)

    def warm(self) -> socket.socket:
        if self._forker and self._forker[0].poll() is not None:
            self.close()
        if not self._forker:
            ours, theirs = socket.socketpair()
            with theirs:
                fds = theirs.fileno(), self._lock
                argv = [sys.executable, "-I", "-S", str(_KEEPER), *map(str, fds), sysconfig.get_path("platlib")]
                quiet = subprocess.DEVNULL
                # In a session of its own, or Ctrl-C on the daemon would reach the keepers first.
                forker = subprocess.Popen(
                    argv, stdin=quiet, stdout=quiet, pass_fds=fds, cwd="/", start_new_session=True
                )
            self._forker = forker, ours
        if self._retire:
            self._retire.cancel()
        self._retire = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self.close)
        return self._forker[1]

    def start(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        stdout: Sink,
        stderr: Sink,
        *,
        talk: bool = False,
        fds: Sequence[int] = (),
        most: tuple[int, int] | None = None,
    ) -> Process:
        """`argv[0]` is a full path, and it gets `fds` as 3 and up. Its input is empty, unless we `talk` to it.

        With `most`, it is bubblewrap, and all in it are killed once they have more bytes or tasks than that.
        """
        channel = self._keeper()
        (in_read, in_write), (out_read, out_write), (err_read, err_write) = os.pipe(), os.pipe(), os.pipe()
        _send(channel, (list(argv), dict(env), str(cwd), most), [in_read, out_write, err_write, *fds])
        for fd in (in_read, out_write, err_write):
            os.close(fd)
        process = Process(channel, in_write, {out_read: stdout, err_read: stderr}, self._keep_for_later)
        if not talk:
            process.close_stdin()
        return process

    def _keeper(self) -> socket.socket:
        requests = self.warm()
        while self._free:
            channel = self._free.pop()
            try:
                channel.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
            except BlockingIOError:
                return channel  # it is silent, and so alive
            except OSError:
                pass
            channel.close()
        ours, theirs = socket.socketpair()
        with theirs, contextlib.suppress(OSError):
            socket.send_fds(requests, [b"k"], [theirs.fileno()])
        return ours

    def _keep_for_later(self, channel: socket.socket) -> None:
        if self._forker and len(self._free) < _MOST_FREE:
            self._free.append(channel)
        else:
            channel.close()

    def close(self) -> None:
        """Keepers that are at work go on."""
        while self._free:
            self._free.pop().close()
        if self._forker:
            forker, requests = self._forker
            self._forker = None
            requests.close()
            forker.wait()
