"""The people of this install."""

from collections.abc import Iterable

from rota.store.database import Database, Row

FIRST = 1  # the account that the daemon runs as


def get(db: Database, id: int) -> Row:
    row: Row = db.one("SELECT * FROM users WHERE id = ?", (id,))
    return row


def named(db: Database, name: str) -> Row | None:
    """In any letter case."""
    row: Row | None = db.one("SELECT * FROM users WHERE name = ?", (name,))
    return row


def listed(db: Database) -> list[Row]:
    return db.all("SELECT * FROM users ORDER BY name")


def names(db: Database) -> dict[int, str]:
    return dict(db.all("SELECT id, name FROM users"))


def these(db: Database, ids: Iterable[int]) -> list[Row]:
    return db.all("SELECT id, name, role FROM users WHERE id IN (SELECT value FROM json_each(?))", (str(list(ids)),))


def present(db: Database) -> list[Row]:
    return db.all("SELECT * FROM users WHERE removed_at IS NULL ORDER BY name")


def count(db: Database) -> int:
    return int(db.one("SELECT count(*) FROM users")[0])


def add(db: Database, name: str, role: str) -> Row:
    row: Row = db.insert("users", {"name": name, "role": role}, "RETURNING *")
    return row


def change(db: Database, id: int, **columns: object) -> Row:
    row: Row = db.update("users", columns, "WHERE id = ? RETURNING *", (id,))[0]
    return row


def any_password(db: Database) -> bool:
    return bool(db.one("SELECT 1 FROM users WHERE password IS NOT NULL LIMIT 1"))


def is_known_at(db: Database, id: int, network: str) -> bool:
    return bool(db.one("SELECT 1 FROM known_addresses WHERE user = ? AND network = ?", (id, network)))


def note_address(db: Database, id: int, network: str, most: int) -> None:
    db.all("REPLACE INTO known_addresses (user, network) VALUES (?, ?)", (id, network))
    db.all(
        "DELETE FROM known_addresses WHERE rowid IN "
        "(SELECT rowid FROM known_addresses WHERE user = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
        (id, most),
    )


def forget_addresses(db: Database, id: int) -> None:
    db.all("DELETE FROM known_addresses WHERE user = ?", (id,))
