"""One item's folder: reading its main file, and the digest of all that it holds."""

import hashlib
import io
import os
import re
import stat
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from rota.core import limits
from rota.core.errors import Invalid
from rota.core.items import MODELS, Front, Tool
from rota.core.validation import checked
from rota.core.views import ItemKind, ItemScope
from rota.disk import Disk
from rota.library.files import Folder

MAIN_FILES: dict[ItemKind, str] = {
    "skill": "SKILL.md",
    "tool": "TOOL.md",
    "task": "TASK.md",
    "workflow": "WORKFLOW.yaml",
}
ENTRY_FILES = {"typescript": "index.ts", "python": "main.py", "bash": "main.sh"}
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.S | re.M)


@dataclass(frozen=True)
class Person:
    """Somebody who has a library of their own."""

    id: int
    name: str
    confined: bool
    sees_all: bool = False  # everybody's items


@dataclass(frozen=True)
class Place:
    """A folder that holds items of one kind."""

    scope: ItemScope
    folder: str
    owner: Person | None = None
    confined: bool = False


@dataclass(frozen=True)
class Item:
    kind: ItemKind
    name: str
    scope: ItemScope
    folder: str
    front: Front | None  # None if it is broken
    problem: str | None = None  # with the file and line
    owner: Person | None = None  # in the user scope
    confined: bool = False  # a Member could have written it: it runs only in a sandbox, whoever calls it

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def files(self) -> Folder:
        return Folder(Path(self.folder), Disk(guarded=self.confined))

    def entries(self) -> dict[str, os.stat_result]:
        """The files that its digest covers. A repository can ship a cache that Python runs."""
        return self.files.entries(caches_too=self.scope == "project")

    def under(self, person: str) -> "Item":
        """As others name it. What it names in its turn is looked up as that person would."""
        return replace(self, name=f"{person}/{self.name}", front=self.front and self.front.under(person))


def plain_name(kind: ItemKind, name: str) -> str:
    """A tool's folder may have hyphens where its name has underscores."""
    person, slash, bare = name.rpartition("/")
    return person + slash + bare.replace("-", "_") if kind == "tool" else name


def read_item(
    kind: ItemKind, scope: ItemScope, folder: str, owner: Person | None = None, confined: bool = False
) -> Item:
    name = plain_name(kind, os.path.basename(folder)).encode(errors="replace").decode()
    try:
        front = _read_front(kind, Folder(Path(folder), Disk(guarded=confined)), name)
        return Item(kind, front.name, scope, folder, front, None, owner, confined)
    except Invalid as error:
        return Item(kind, name, scope, folder, None, error.message.encode(errors="replace").decode(), owner, confined)


def _read_front(kind: ItemKind, folder: Folder, name: str) -> Front:
    from rota.core import yaml_text

    path = folder.path / MAIN_FILES[kind]
    try:
        with io.TextIOWrapper(folder.disk.open(path), encoding="utf-8-sig") as file:
            text = file.read(limits.ITEM_FILE_CHARS + 1)
    except FileNotFoundError:
        raise Invalid(f"{folder.path} has no {path.name}") from None
    except OSError as error:
        raise Invalid(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise Invalid(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if len(text) > limits.ITEM_FILE_CHARS:
        raise Invalid(f"{path} is too large; the limit is {limits.ITEM_FILE_CHARS:,} characters")
    body = ""
    if kind != "workflow":
        if not (found := _FRONT_MATTER.match(text)):
            raise Invalid(f"{path}, line 1: it must start with front matter, between two lines of ---")
        text, body = "\n" * text.count("\n", 0, found.start(1)) + found[1], text[found.end() :]
    documents = yaml_text.read(text.encode(), str(path))
    if len(documents) != 1 or not isinstance(documents[0].data, dict):
        raise Invalid(f"{path}, line 1: it must hold one mapping of keys to values")
    document = documents[0]
    document.lines["body"] = text.count("\n") + 2
    with document.locating():
        named = {} if any(key.lower() == "name" for key in document.data) else {"name": name}
        front = checked(MODELS[kind], {**named, **document.data, **({"body": body} if kind == "task" else {})})
        return _with_language(front, folder) if isinstance(front, Tool) else front


def _with_language(tool: Tool, folder: Folder) -> Tool:
    languages = [tool.language] if tool.language else list(ENTRY_FILES)
    language = next(
        (language for language in languages if folder.disk.is_file(folder.path / ENTRY_FILES[language])), None
    )
    if not language:
        raise Invalid.field(
            "language", f"the folder has no {' or '.join(ENTRY_FILES[language] for language in languages)}"
        )
    return tool.model_copy(update={"language": language})


def line_end_problem(script: Path, code: bytes) -> str | None:
    """Bash takes a carriage return for part of a word. After a `#!` line that ends in one alone, it runs nothing."""
    if b"\r\n" not in code and b"\r" not in code.partition(b"\n")[0]:
        return None
    return f"{script} has Windows or old Mac line ends, which bash misreads; save it with LF line ends"


def digest_of(item: Item) -> str:
    """Of every file in it. Rota's own items all give the same, so that an upgrade pauses nothing."""
    if item.scope == "native":
        return "native"
    folder = item.files
    return digest_from((name, _entry_digest(folder, name, status)) for name, status in item.entries().items())


def digest_from(entries: Iterable[tuple[str, bytes]]) -> str:
    return hashlib.sha256(b"".join(os.fsencode(name) + b"\0" + digest for name, digest in entries)).hexdigest()


def _entry_digest(folder: Folder, name: str, status: os.stat_result) -> bytes:
    path = folder.path / name
    if folder.disk.guarded and not (stat.S_ISREG(status.st_mode) and status.st_nlink == 1):
        raise Invalid(f"{path} is a link or a special file; an item that a Member can change holds only plain files")
    try:
        status = path.stat() if stat.S_ISLNK(status.st_mode) else status
        if not stat.S_ISREG(status.st_mode):
            return os.fsencode(path.resolve())
        return _file_digest(folder.disk, path, status.st_size, status.st_ino, status.st_ctime_ns)
    except OSError:
        return b"unreadable"


@lru_cache(maxsize=20_000)
def _file_digest(disk: Disk, path: Path, size: int, *stamp: int) -> bytes:
    digest = hashlib.sha256()
    with disk.open(path) as file:
        while piece := file.read(min(size, 1 << 20)):  # no further, however fast it grows
            digest.update(piece)
            size -= len(piece)
    return digest.digest()
