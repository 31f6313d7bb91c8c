"""The mark that a backup's copy of the store carries, and what the first start from that copy looks for."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import orjson

from rota.store import facts
from rota.store.database import Database, Row, new_id
from rota.store.users import FIRST

_MARK = "backup"
ACCESS_STANDS = "access_stands"  # until the first start, which otherwise ends all access
UNSHARED = "unshared"  # until then too: folders that were shared with a Member after the backup


class Origin(NamedTuple):
    at: str
    home: str


def mark(copy: Path, origin: Origin) -> None:
    """A mark that is there already stays."""
    with closing(sqlite3.connect(copy, isolation_level=None)) as connection:
        connection.execute("INSERT OR IGNORE INTO facts VALUES (?, ?)", (_MARK, orjson.dumps([*origin]).decode()))


def origin(db: Database) -> Origin | None:
    return Origin(*orjson.loads(text)) if (text := facts.get(db, _MARK)) else None


def unmark(db: Database) -> None:
    db.all("DELETE FROM facts WHERE name IN (?, ?, ?)", (_MARK, ACCESS_STANDS, UNSHARED))


def access_stands(db: Database) -> bool:
    return bool(facts.get(db, ACCESS_STANDS))


def unshared(db: Database) -> list[str]:
    folders: list[str] = orjson.loads(facts.get(db, UNSHARED) or "[]")
    return folders


def end_all_access(db: Database, now: str) -> None:
    """And forgets its backups, which a copy that was put in place by hand still claims to know the future of."""
    db.all("DELETE FROM credentials")
    db.all("UPDATE users SET password = NULL, disabled_at = iif(id = ?, NULL, coalesce(disabled_at, ?))", (FIRST, now))
    db.all("UPDATE facts SET value = json_array(?) WHERE name = 'backups'", (new_id(),))


def forgotten_run(db: Database, automation: str, occurrence: str) -> str | None:
    sql = "SELECT run FROM forgotten_deliveries WHERE automation = ? AND occurrence = ?"
    return row["run"] if (row := db.one(sql, (automation, occurrence))) else None


def move_workspaces(db: Database, old: str, new: str) -> None:
    """Those below the folder `old`."""
    db.all(
        "UPDATE workspaces SET path = ?2 || substr(path, length(?1) + 1) WHERE instr(path, ?1) = 1",
        (f"{old}/", f"{new}/"),
    )


def unfinished_runs(db: Database) -> list[Row]:
    return db.all("SELECT * FROM runs WHERE finished_at IS NULL ORDER BY seq")


def live_automations(db: Database) -> list[str]:
    return [row[0] for row in db.all("SELECT id FROM automations WHERE deleted_at IS NULL")]
