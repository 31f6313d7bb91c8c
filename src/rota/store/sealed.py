"""Encrypted values: secrets, the URLs of destinations, and the tokens for other machines."""

from pathlib import Path
from typing import Literal

from rota.store import opening
from rota.store.database import Database, Row, new_id

Kind = Literal["secret", "destination", "machine", "own_machine", "retired"]


def put(db: Database, owner: int, kind: Kind, name: str, label: str | None, value: bytes, now: str) -> None:
    db.all("INSERT OR REPLACE INTO sealed VALUES (?, ?, ?, ?, ?, ?)", (owner, kind, name, label, value, now))


def remove(db: Database, owner: int, kind: Kind, name: str) -> None:
    db.all("DELETE FROM sealed WHERE owner = ? AND kind = ? AND name = ?", (owner, kind, name))


def of_owner(db: Database, owner: int) -> list[Row]:
    return db.all("SELECT * FROM sealed WHERE owner = ? ORDER BY name", (owner,))


def retire(db: Database, owner: int, name: str, now: str, keep: int) -> None:
    """A secret's present value loses its name. Only the latest `keep` such values stay."""
    which = "owner = ? AND kind = 'secret' AND name = ?"
    db.all(f"UPDATE sealed SET kind = 'retired', name = ?, updated_at = ? WHERE {which}", (new_id(), now, owner, name))
    oldest = "SELECT rowid FROM sealed WHERE owner = ? AND kind = 'retired' ORDER BY updated_at DESC LIMIT -1 OFFSET ?"
    db.all(f"DELETE FROM sealed WHERE rowid IN ({oldest})", (owner, keep))


def in_copy(store: Path) -> list[tuple[str, bytes]]:
    """Of a store that no daemon has open: each value, with words that name it."""
    sql = """SELECT printf('%s %s of %s', replace(kind, 'own_', ''), sealed.name, users.name), value
    FROM sealed JOIN users ON id = owner WHERE kind != 'retired' ORDER BY 1"""
    with opening.read_only(store) as connection:
        return connection.execute(sql).fetchall()
