"""The one connection to the store: transactions, what they announce, and how they fail."""

import logging
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from rota.core.errors import StoreFailure
from rota.core.views import Event

log = logging.getLogger(__name__)

Row = sqlite3.Row
Values = Sequence[object] | Mapping[str, object]
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_UNWRITABLE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)


def new_id(prefix: str = "") -> str:
    return prefix + os.urandom(7).hex()


class Damaged(StoreFailure):
    """Unlike a full disk, this does not pass."""


def damaged(path: Path, cause: object) -> Damaged:
    return Damaged(
        f"The store {path} is damaged ({cause}). Rota will not write to it. "
        "Stop the daemon, and give `rota restore` a file from `rota backup`."
    )


def failure_of(error: sqlite3.DatabaseError, path: Path) -> StoreFailure | None:
    """What the error means for the user, unless it is a fault in Rota."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in _DAMAGED:
        return damaged(path, error)
    if code in _UNWRITABLE:
        return StoreFailure(f"{path} cannot be written ({error}). Is the disk full? Free some space, and Rota goes on.")
    if code == sqlite3.SQLITE_BUSY:
        return StoreFailure(f"Another program holds a lock on {path}. Close it, and Rota goes on.")
    return None


class Database:
    def __init__(self, path: Path, zone: ZoneInfo) -> None:
        self.path = path
        self.zone = zone  # daily totals follow its dates
        self.listeners: list[Callable[[Event], None]] = []  # told of each event, once it is committed
        self.problem: str | None = None  # why the last write failed
        self._damaged = False
        self._events: list[Event] = []
        self.connection = sqlite3.connect(path, isolation_level=None, timeout=1, cached_statements=512)
        self.connection.row_factory = Row
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "journal_size_limit = 8388608"):
            self.all(f"PRAGMA {pragma}")
        self.all("PRAGMA fullfsync = ON")  # on macOS, a plain fsync leaves a commit in the drive's cache

    def all(self, sql: str, values: Values = ()) -> list[Any]:
        try:
            return self.connection.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            if not (failure := failure_of(error, self.path)):
                raise
            self.note(failure)
            raise failure from error

    def note(self, failure: StoreFailure) -> None:
        """Health reports it. After damage, nothing more is written."""
        if not self._damaged:
            self.problem, self._damaged = failure.message, isinstance(failure, Damaged)

    def one(self, sql: str, values: Values = ()) -> Any:
        rows = self.all(sql, values)
        return rows[0] if rows else None

    def insert(self, table: str, columns: Mapping[str, object], clause: str = "") -> Any:
        marks = ", ".join("?" * len(columns))
        return self.one(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks}) {clause}", [*columns.values()])

    def update(self, table: str, columns: Mapping[str, object], clause: str, values: Sequence[object]) -> list[Any]:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        return self.all(f"UPDATE {table} SET {assignments} {clause}", [*columns.values(), *values])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Never await inside one: every task shares the connection. An inner transaction joins the outer."""
        if self.connection.in_transaction:
            yield
            return
        if self._damaged:
            raise StoreFailure(self.problem or "")
        self.all("BEGIN IMMEDIATE")
        changes = self.connection.total_changes
        try:
            yield
            self.all("COMMIT")
        except BaseException:
            self._events.clear()
            self.connection.rollback()
            raise
        if self.connection.total_changes != changes:
            self.problem = None
        events, self._events = self._events, []
        for event in events:
            for listener in self.listeners:
                try:
                    listener(event)
                except Exception:  # the write stands, and its caller must be told so
                    log.exception("A listener failed")

    def announce(self, event: Event) -> None:
        self._events.append(event)

    def close(self) -> None:
        self.connection.close()
