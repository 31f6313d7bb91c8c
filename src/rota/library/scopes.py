"""Where items are found. The disk is looked at on each use, so a change needs no restart."""

import contextlib
import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from rota.core import limits
from rota.core.views import ItemKind, ItemScope
from rota.disk import GUARDED
from rota.home import Home
from rota.library.items import MAIN_FILES, Item, Person, Place, read_item

NATIVE = Path(__file__).with_name("native")
KINDS = tuple(MAIN_FILES)


def _folders_in(parent: str | Path) -> list[str]:
    with contextlib.suppress(OSError), os.scandir(parent) as entries:
        return sorted(entry.path for entry in entries if entry.is_dir() and entry.name[0] not in "._")
    return []


def _stamp(kind: ItemKind, main: os.stat_result, folder: Callable[[], os.stat_result]) -> object:
    return main.st_ino, main.st_size, main.st_ctime_ns, kind == "tool" and folder().st_ctime_ns


def _stamps(kind: ItemKind, parent: str) -> dict[str, object]:
    """By each item's folder: what changes when it must be read again. None if it has no main file."""
    found: dict[str, object] = dict.fromkeys(_folders_in(parent))
    for folder in found:
        with contextlib.suppress(OSError):
            found[folder] = _stamp(kind, os.stat(f"{folder}/{MAIN_FILES[kind]}"), partial(os.stat, folder))
    return found


def _guarded_stamp(kind: ItemKind, name: str, parent: int) -> object:
    fd = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        return _stamp(kind, os.lstat(MAIN_FILES[kind], dir_fd=fd), partial(os.fstat, fd))
    finally:
        os.close(fd)


def _guarded_stamps(kind: ItemKind, parent: str) -> dict[str, object]:
    """Links are among them, to be shown as broken items."""
    found: dict[str, object] = {}
    if not os.access(parent, os.F_OK):  # most people have no item of most kinds, and a guarded look takes many calls
        return found
    with contextlib.suppress(OSError), GUARDED.listing(parent) as (held, entries):
        folders = (entry for entry in entries if entry.is_symlink() or entry.is_dir(follow_symlinks=False))
        names = (entry.name for entry in folders if entry.name[0] not in "._")
        for name in sorted(itertools.islice(names, limits.MEMBER_ITEMS)):
            found[folder := f"{parent}/{name}"] = None
            with contextlib.suppress(OSError):
                found[folder] = _guarded_stamp(kind, name, held)
    return found


@dataclass(frozen=True)
class Outlook:
    """Whose library is meant, and in which project."""

    person: Person
    project: str | None = None
    project_is_confined: bool = False
    tool_folders: Sequence[str] = ()


class Library:
    """Keeps what it has parsed for as long as the files stay the same."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._user_library = cache(home.user_library)
        self._read: dict[Place, dict[str, tuple[object, Item]]] = {}  # and then by the item's folder

    def place(self, kind: ItemKind, scope: ItemScope, outlook: Outlook) -> Place:
        """Of a scope that is one folder."""
        if scope == "project":
            return Place(scope, f"{outlook.project}/.rota/{kind}s", None, outlook.project_is_confined)
        if scope == "user":
            person = outlook.person
            return Place(scope, f"{self._user_library(person.name)}/{kind}s", person, person.confined)
        return Place(scope, f"{self.home.library if scope == 'global' else NATIVE}/{kind}s")

    def items_in(self, kind: ItemKind, place: Place) -> list[Item]:
        known, now = self._read.get(place, {}), {}
        for folder, stamp in (_guarded_stamps if place.confined else _stamps)(kind, place.folder).items():
            if stamp is None and place.scope == "path":
                continue  # those folders are not ours, and may hold other things
            if stamp and folder in known and known[folder][0] == stamp:
                now[folder] = known[folder]
            else:
                now[folder] = stamp, read_item(kind, place.scope, folder, place.owner, place.confined)
        self._read[place] = now
        return [item for _, item in now.values()]


class Reading:
    """The library at one moment. Each folder is looked at once, however many people's shelves ask."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self._indexes: dict[Place, dict[str, list[Item]]] = {}
        self._packs: list[str] | None = None

    def places(self, kind: ItemKind, outlook: Outlook) -> list[Place]:
        """The nearest first."""
        if self._packs is None:
            self._packs = [pack for maker in _folders_in(self.library.home.packs) for pack in _folders_in(maker)]
        scopes: list[ItemScope] = ["project", "user", "global"] if outlook.project else ["user", "global"]
        return [
            *(self.library.place(kind, scope, outlook) for scope in scopes),
            *(Place("path", folder) for folder in reversed(outlook.tool_folders) if kind == "tool"),
            *(Place("pack", f"{pack}/{kind}s") for pack in self._packs),
            self.library.place(kind, "native", outlook),
        ]

    def index(self, kind: ItemKind, place: Place) -> dict[str, list[Item]]:
        if place not in self._indexes:
            found: dict[str, list[Item]] = {}
            for item in self.library.items_in(kind, place):
                found.setdefault(item.name, []).append(item)
            self._indexes[place] = found
        return self._indexes[place]
