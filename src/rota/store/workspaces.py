"""Registered folders."""

from typing import cast

from rota.core.views import Workspace
from rota.store.database import Database, Row, new_id
from rota.store.within import Within, among


def register(db: Database, owner: int, path: str, now: str) -> Workspace:
    db.insert(
        "workspaces", {"id": new_id("w_"), "owner": owner, "path": path, "created_at": now}, "ON CONFLICT DO NOTHING"
    )
    return cast(Workspace, dict(db.one("SELECT id, path FROM workspaces WHERE owner = ? AND path = ?", (owner, path))))


def get(db: Database, id: str) -> Row | None:
    row: Row | None = db.one("SELECT id, owner, path FROM workspaces WHERE id = ?", (id,))
    return row


def listed(db: Database, within: Within = None) -> list[Row]:
    return db.all(f"SELECT id, owner, path FROM workspaces WHERE {among('id', within, '?')} ORDER BY path", (within,))


def id_of(db: Database, owner: int, path: str) -> str | None:
    row = db.one("SELECT id FROM workspaces WHERE owner = ? AND path = ?", (owner, path))
    return row["id"] if row else None
