"""Who has been let into whose folders."""

from collections.abc import Collection

from rota.store.database import Database, Row


def add(db: Database, workspace: str, user: int) -> None:
    db.insert("shares", {"user": user, "workspace": workspace}, "ON CONFLICT DO NOTHING")


def remove(db: Database, workspace: str, user: int) -> bool:
    return bool(db.all("DELETE FROM shares WHERE user = ? AND workspace = ? RETURNING 1", (user, workspace)))


def paths_by_user(db: Database, users: Collection[int]) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {user: [] for user in users}
    for user, path in db.all(
        """SELECT s.user, w.path FROM shares s JOIN workspaces w ON w.id = s.workspace
        WHERE s.user IN (SELECT value FROM json_each(?))""",
        (str(list(users)),),
    ):
        found[user].append(path)
    return found


def listed(db: Database) -> list[Row]:
    """The `name` of each person that a `workspace` is shared with, and its `path` and `owner`."""
    return db.all(
        """SELECT s.workspace, w.path, w.owner, u.name FROM shares s
        JOIN workspaces w ON w.id = s.workspace JOIN users u ON u.id = s.user ORDER BY w.path, w.id, u.name"""
    )


def overlapping(db: Database, path: str) -> list[Row]:
    """The people who have a share in this folder, above it or below it."""
    return db.all(
        """SELECT * FROM users WHERE id IN (SELECT user FROM shares s CROSS JOIN workspaces w ON w.id = s.workspace
        WHERE instr(?1 || '/', w.path || '/') = 1 OR instr(w.path, rtrim(?1, '/') || '/') = 1)""",
        (path,),
    )
