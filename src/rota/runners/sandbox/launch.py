"""How a keeper starts bubblewrap. The standard library only, like the keeper."""

import contextlib
import ctypes
import os
import signal
from collections.abc import Iterable, Iterator

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")  # those that bwrap lends
_NEW_USERS_AND_MOUNTS = 0x10000000 | 0x20000
_BIND, _REMOUNT = 0x1000, 0x20
_KEPT_FLAGS = os.ST_NOSUID | 0x4 | 0x8  # and nodev and noexec, which have the same values for a mount
_OOM_SCORE = "/proc/self/oom_score_adj"


@contextlib.contextmanager
def expendable() -> Iterator[None]:
    """What starts meanwhile is the first that the kernel ends when the machine runs out of memory."""
    with open(_OOM_SCORE, "rb") as file:
        own = file.read().decode()
    _write(_OOM_SCORE, "1000")
    try:
        yield
    finally:
        _write(_OOM_SCORE, own)


def spawn_shielded(argv: list[str], env: dict[str, str], fds: list[int], signals: Iterable[int]) -> int:
    """Like `posix_spawn`, which is quicker, but cannot `shield`. A failure is told on the program's standard error."""
    libc = ctypes.CDLL(None, use_errno=True)
    if pid := os.fork():
        return pid
    try:
        os.setpgid(0, 0)
        signal.set_wakeup_fd(-1)
        for number in signals:
            signal.signal(number, signal.SIG_DFL)
        for number, fd in enumerate(fds):
            os.dup2(fd, number)
        shield(libc, filter(os.path.exists, _DEVICES))
        os.execve(argv[0], argv, env)
    except OSError as error:
        os.write(2, str(error).encode())
    finally:
        os._exit(127)


def shield(libc: ctypes.CDLL, paths: Iterable[str]) -> None:
    """Root's sandbox owns the machine's devices, and could change their modes. Not on a read-only mount, which still
    lets a device be written. bwrap's own read-only mounts do not, so it inherits these, which only this process sees.
    """
    user, group = os.getuid(), os.getgid()
    _require(libc.unshare(_NEW_USERS_AND_MOUNTS), "No new namespace could be made")
    _write("/proc/self/setgroups", "deny")
    _write("/proc/self/uid_map", f"{user} {user} 1")
    _write("/proc/self/gid_map", f"{group} {group} 1")
    for path in paths:
        read_only = _BIND | _REMOUNT | os.ST_RDONLY | os.statvfs(path).f_flag & _KEPT_FLAGS
        for flags in (_BIND, read_only):
            done = libc.mount(os.fsencode(path), os.fsencode(path), None, ctypes.c_ulong(flags), None)
            _require(done, f"{path} could not be made read-only in a new namespace")


def _write(path: str, text: str) -> None:
    with open(path, "wb", buffering=0) as file:
        file.write(text.encode())


def _require(result: int, otherwise: str) -> None:
    if result:
        raise OSError(f"{otherwise}: {os.strerror(ctypes.get_errno())}")
