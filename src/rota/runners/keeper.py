"""The keeper: a small process that starts one program and answers for everything that descends from it.

A keeper is a subreaper, so `setsid`, `env -i` and double forks cannot leave it, and "I have no children" is proof that
all are gone. If the daemon dies, each keeper sees its channel close and ends what it kept.

This file runs as a script, with the standard library only. Its first process forks a keeper for each request,
which is far quicker than starting Python or forking the daemon. A keeper whose program left nothing behind takes
another.
"""

import contextlib
import ctypes
import marshal
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable

sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))

from rota.runners.sandbox.footprint import excess
from rota.runners.sandbox.launch import expendable, spawn_shielded

_PR_SET_CHILD_SUBREAPER = 36
_MOST_FDS = 250
_ORPHAN_GRACE = 1.0
_KILL_PATIENCE = 5.0
_LOOK_SECONDS = 0.1  # between two looks at what a sandbox uses
_DEFAULT_SIGNALS = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM)
_LISTS_CHILDREN = os.path.exists(f"/proc/self/task/{os.getpid()}/children")


def _listed_children(pid: int) -> list[int]:
    children: list[int] = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{thread}/children", "rb") as file:
                children += map(int, file.read().split())
    return children


def _scanned_children() -> Callable[[int], list[int]]:
    import psutil

    by_parent: dict[int, list[int]] = {}
    for process in psutil.process_iter(["ppid"]):
        by_parent.setdefault(process.info["ppid"], []).append(process.pid)
    return lambda pid: by_parent.get(pid, [])


def _descendants(enough: int = sys.maxsize) -> list[int]:
    """The nearest first. A tree can grow faster than it is walked, so a count of it stops at `enough`."""
    children = _listed_children if _LISTS_CHILDREN else _scanned_children()
    found = [os.getpid()]
    for pid in found:
        found += children(pid)
        if len(found) > enough:
            break
    return found[1:]


def _spawn(argv: list[str], env: dict[str, str], fds: list[int]) -> int:
    actions = [(os.POSIX_SPAWN_DUP2, fd, number) for number, fd in enumerate(fds)]
    # A group in the keeper's session: portable builds of Python, such as conda's, lack `setsid=`.
    return os.posix_spawn(argv[0], argv, env, file_actions=actions, setpgroup=0, setsigdef=_DEFAULT_SIGNALS)


def _spawn_sandbox(argv: list[str], env: dict[str, str], fds: list[int]) -> int:
    with expendable():
        return _spawn(argv, env, fds) if os.getuid() else spawn_shielded(argv, env, fds, _DEFAULT_SIGNALS)


class Keeper:
    def __init__(self, channel: socket.socket) -> None:
        self.channel = channel
        self.main = 0
        self.orphaned = False
        self.most: tuple[int, int] | None = None  # bytes and tasks, for bubblewrap
        self.look_at = 0.0
        self.bell, ringer = os.pipe()
        os.set_blocking(ringer, False)
        signal.set_wakeup_fd(ringer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "orphaned", True))

    def keep(self) -> bool:
        """Keeps one program. True if it can take another."""
        while not self.wait(None):
            if self.orphaned:
                return False
        order, stdio = self.receive()
        if not stdio or not order:
            return False
        argv, env, cwd, self.most = order
        self.look_at = time.monotonic() + _LOOK_SECONDS
        try:
            os.chdir(cwd)
            self.main = (_spawn_sandbox if self.most else _spawn)(argv, env, stdio)
        except OSError as error:
            self.send("error", error.errno)
            return False
        for fd in stdio:
            os.close(fd)
        os.chdir("/")
        self.send("pid", self.main)
        while self.reap() and not self.orphaned:
            self.hold_to_limits()
            if self.wait(_LOOK_SECONDS if self.most else None) and (order := self.receive()[0]):
                if order[0] == "release":
                    return False
                self.send("swept", self.end(grace=order[1], spare=self.main if order[0] == "sweep" else 0))
        if self.orphaned:
            self.send("empty", self.end(grace=_ORPHAN_GRACE, spare=0))
        else:
            self.send("free", 1)
        return not self.orphaned

    def hold_to_limits(self) -> None:
        if self.most and time.monotonic() >= self.look_at:
            if setting := excess(pids := _descendants(enough=2 * self.most[1]), *self.most):
                self.send(setting, 1)
                for pid in pids:  # among the first is the sandbox's init, with which the kernel ends all inside
                    with contextlib.suppress(OSError):
                        os.kill(pid, signal.SIGKILL)
            self.look_at = time.monotonic() + _LOOK_SECONDS  # from its end, or slow looks would leave no pause

    def receive(self) -> tuple[tuple | None, list[int]]:  # type: ignore[type-arg]
        """An order, and for a start the program's descriptors, from standard input on."""
        with contextlib.suppress(OSError, EOFError):
            head, fds, _, _ = socket.recv_fds(self.channel, 4, _MOST_FDS)
            for fd in fds:
                os.set_inheritable(fd, False)
            size = int.from_bytes(head)
            return tuple(marshal.loads(self.channel.recv(size, socket.MSG_WAITALL) if size else b"")), fds
        self.orphaned = True
        return None, []

    def send(self, word: str, number: int | None) -> None:
        with contextlib.suppress(OSError):
            self.channel.sendall(b"%s %d\n" % (word.encode(), number or 0))

    def wait(self, seconds: float | None) -> bool:
        """Until a child ends or time is up; true if the daemon has something to say."""
        channel = self.channel.fileno()
        ready = select.select([self.bell] if self.orphaned else [self.bell, channel], [], [], seconds)[0]
        if self.bell in ready:
            os.read(self.bell, 4096)
        return channel in ready

    def reap(self) -> bool:
        """Whether any child is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.main:
                    self.send("exit", os.waitstatus_to_exitcode(ended[1]))
        except ChildProcessError:
            if sys.platform != "linux":  # with no subreaper, the process group is all that is left to find
                with contextlib.suppress(OSError):
                    os.killpg(self.main, signal.SIGKILL)
            return False
        return True

    def end(self, grace: float, spare: int) -> bool:
        """Asks every descendant but `spare` to end, then forces them. True once none is left."""
        force_at, pause = time.monotonic() + grace, 0.001
        asked: set[int] = set()
        while self.reap():
            self.hold_to_limits()
            left = [pid for pid in _descendants() if pid != spare]
            # A process that changes parent can slip past one walk of the tree, so an empty walk is made twice.
            if spare and not left and set(_descendants()) <= {spare}:
                break
            late = time.monotonic() - force_at
            if late > _KILL_PATIENCE:
                return False
            # While a process that was asked lives on, a new one may be its clean-up, and is left alone.
            ask = asked.isdisjoint(left)
            for pid in left:
                with contextlib.suppress(OSError):
                    if late >= 0:
                        os.kill(pid, signal.SIGKILL)
                    elif ask:
                        asked.add(pid)
                        os.kill(pid, signal.SIGTERM)
                        os.kill(pid, signal.SIGCONT)
            if self.wait(pause):
                self.receive()
            if self.orphaned:
                force_at = min(force_at, time.monotonic() + _ORPHAN_GRACE)
            pause = min(pause * 2, 0.05)
        return True


def serve(requests: socket.socket) -> None:
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while fds := socket.recv_fds(requests, 1, 1)[1]:
        if os.fork() == 0:
            try:
                requests.close()
                os.setsid()
                os.set_inheritable(fds[0], False)
                if prctl:
                    prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
                keeper = Keeper(socket.socket(fileno=fds[0]))
                while keeper.keep():
                    pass
            finally:
                os._exit(0)
        os.close(fds[0])


if __name__ == "__main__":
    requests_fd, lock_fd, packages = sys.argv[1:]
    sys.path.append(packages)  # for psutil, where the kernel does not list children
    os.set_inheritable(int(lock_fd), False)
    serve(socket.socket(fileno=int(requests_fd)))
