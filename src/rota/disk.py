"""Files in folders that somebody with fewer rights than the daemon can change at any moment.

A guarded disk opens a path one name at a time, each in the folder that it already holds open, so there is no moment
between a check and a use. No name in the path may be a link: start from a resolved one, such as a workspace's.
"""

import contextlib
import errno
import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

Where = str | Path
_LIST = os.O_RDONLY | os.O_DIRECTORY
_PASS = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY  # on Linux, needs no right to list the folder


class NotPlain(OSError):
    """A link, a pipe or a device. It is an OSError, with `strerror` and `filename`."""

    def __init__(self, path: Where, why: str) -> None:
        super().__init__(errno.EPERM, why, str(path))


@dataclass(frozen=True)
class Disk:
    """Paths are absolute, and every failure is an OSError. One that is not `guarded` follows links as usual."""

    guarded: bool

    def open(self, path: Where, *, hard_links: bool = False) -> BinaryIO:
        """A regular file, to read. `hard_links` is for a caller that accounts for its other names."""
        flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY  # opening a pipe would wait for a writer
        with self._opened(path, flags) as fd:
            found = os.fstat(fd)
            if not stat.S_ISREG(found.st_mode):
                raise NotPlain(path, "it is not a regular file")
            if self.guarded and found.st_nlink > 1 and not hard_links:
                raise NotPlain(path, "it is a hard link, whose other name could be anywhere")
            return os.fdopen(os.dup(fd), "rb")

    def read(self, path: Where, most: int = -1) -> bytes:
        """Up to `most` bytes."""
        with self.open(path) as file:
            return file.read(most)

    def lstat(self, path: Where) -> os.stat_result:
        """Of the last name itself, which may be a link."""
        with self._opened(os.path.dirname(path), _PASS) as folder, _naming(path):
            return os.lstat(_last(path), dir_fd=folder)

    def readlink(self, path: Where) -> str:
        with self._opened(os.path.dirname(path), _PASS) as folder, _naming(path):
            return os.readlink(_last(path), dir_fd=folder)

    def is_file(self, path: Where) -> bool:
        try:
            return stat.S_ISREG((self.lstat(path) if self.guarded else os.stat(path)).st_mode)
        except OSError:
            return False

    @contextlib.contextmanager
    def scan(self, path: Where) -> Iterator[Iterator[os.DirEntry[str]]]:
        """As `os.scandir`. Use each entry's `name`, and its methods with `follow_symlinks=False`, inside the block."""
        with self.listing(path) as (_, entries):
            yield entries

    @contextlib.contextmanager
    def listing(self, path: Where) -> Iterator[tuple[int, Iterator[os.DirEntry[str]]]]:
        """What `folder` and `scan` give, for the cost of one."""
        with self._opened(path, _LIST) as fd, os.scandir(fd) as entries:
            yield fd, entries

    def walk(self, path: Where, skip: Callable[[str], bool] | None = None) -> Iterator[tuple[str, os.stat_result]]:
        """All that is not a folder, by its path from `path`: a folder's files by name, then its folders by name.

        It enters no link, and no folder whose name `skip` accepts. What vanishes or cannot be listed is left out.
        """
        waiting = [""]
        while waiting:
            inside, found = waiting.pop(), []
            with contextlib.suppress(OSError), self.scan(f"{path}/{inside}") as entries:
                for entry in entries:
                    with contextlib.suppress(FileNotFoundError):
                        found.append((entry.name, entry.stat(follow_symlinks=False)))
            found.sort()
            yield from ((inside + name, status) for name, status in found if not stat.S_ISDIR(status.st_mode))
            folders = (name for name, status in reversed(found) if stat.S_ISDIR(status.st_mode))
            waiting += [f"{inside}{name}/" for name in folders if not (skip and skip(name))]

    def write(self, path: Where, content: bytes, mode: int = 0o644, *, durable: bool = True) -> None:
        """Makes the folders, and replaces the file whole. A link at that name is replaced, not written through."""
        name, draft = _last(path), f".{os.urandom(8).hex()}"
        with self.folder(os.path.dirname(path), make=True) as folder, _naming(path):
            try:
                with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
                    file.write(content)
                    file.flush()
                    os.fchmod(file.fileno(), mode & 0o777)
                    if durable:
                        os.fsync(file.fileno())
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            except OSError:
                with contextlib.suppress(OSError):
                    os.unlink(draft, dir_fd=folder)
                raise

    def rename(self, source: Where, target: Where) -> None:
        with self.folder(os.path.dirname(source)) as old, self.folder(os.path.dirname(target)) as new, _naming(source):
            os.rename(_last(source), _last(target), src_dir_fd=old, dst_dir_fd=new)

    def remove(self, path: Where) -> None:
        """A file, a link, or a folder with all that is in it."""
        import shutil

        with self.folder(os.path.dirname(path)) as folder, _naming(path):
            if stat.S_ISDIR(os.lstat(name := _last(path), dir_fd=folder).st_mode):
                shutil.rmtree(name, dir_fd=folder)
            else:
                os.unlink(name, dir_fd=folder)

    def folder(self, path: Where, *, make: bool = False) -> contextlib.AbstractContextManager[int]:
        """A descriptor for `dir_fd`, which stays that folder whatever is renamed."""
        if make and not self.guarded:
            os.makedirs(path, exist_ok=True)
        return self._opened(path, _PASS, make)

    @contextlib.contextmanager
    def _opened(self, path: Where, flags: int, make: bool = False) -> Iterator[int]:
        fd = _step_by_step(str(path), flags, make) if self.guarded else os.open(path, flags)
        try:
            yield fd
        finally:
            os.close(fd)


GUARDED, PLAIN = Disk(guarded=True), Disk(guarded=False)


def _last(path: Where) -> str:
    if (name := os.path.basename(path)) in ("", ".", ".."):
        raise NotPlain(path, "it does not end in a name")
    return name


@contextlib.contextmanager
def _naming(path: Where) -> Iterator[None]:
    """A call that is given a descriptor knows only the last name."""
    try:
        yield
    except OSError as error:
        error.filename, error.filename2 = str(path), None
        raise


def _step_by_step(path: str, flags: int, make: bool) -> int:
    names = [name for name in path.split("/") if name not in ("", ".")]
    if not path.startswith("/") or ".." in names or "\0" in path:
        raise NotPlain(path, "it is not a full path free of `..`")
    fd = os.open("/", _PASS if names else flags)
    for count, name in enumerate(names, 1):
        folder = fd
        try:
            if make:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            fd = os.open(name, (flags if count == len(names) else _PASS) | os.O_NOFOLLOW, dir_fd=folder)
        except OSError as error:
            if error.errno in (errno.ELOOP, errno.ENOTDIR) and stat.S_ISLNK(os.lstat(name, dir_fd=folder).st_mode):
                raise NotPlain(path, f"{name!r} is a link, which Rota does not follow here") from None
            error.filename = path
            raise
        finally:
            os.close(folder)
    return fd
