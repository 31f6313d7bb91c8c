"""What a `watch` has seen, and when its automation's steps were at work."""

from collections.abc import Iterable, Mapping

from rota.store.database import Database, Row

_SUBJECT = ""  # in place of a path: the row that says what is watched


def subjects(db: Database) -> list[str]:
    """The automations that have anything stored."""
    return [row[0] for row in db.all("SELECT DISTINCT automation FROM watched_files")]


def load(db: Database, automation: str) -> tuple[str | None, dict[str, str]]:
    """What it watches, and each file's stamp."""
    stamps = dict(map(tuple, db.all("SELECT path, stamp FROM watched_files WHERE automation = ?", (automation,))))
    return stamps.pop(_SUBJECT, None), stamps


def begin(db: Database, automation: str, subject: str, stamps: Mapping[str, str]) -> None:
    clear(db, automation)
    for path, stamp in {**stamps, _SUBJECT: subject}.items():
        keep(db, automation, path, stamp)


def keep(db: Database, automation: str, path: str, stamp: str) -> None:
    db.all("INSERT OR REPLACE INTO watched_files VALUES (?, ?, ?)", (automation, path, stamp))


def forget(db: Database, automation: str, paths: Iterable[str]) -> None:
    for path in paths:
        db.all("DELETE FROM watched_files WHERE automation = ? AND path = ?", (automation, path))


def clear(db: Database, automation: str) -> None:
    db.all("DELETE FROM watched_files WHERE automation = ?", (automation,))


def work(db: Database, automation: str, limit: int) -> list[Row]:
    """The latest steps that could have written a file, the newest first, each with its run."""
    return db.all(
        """SELECT r.id, r.trigger, r.status, r.event, v.digest, s.started_at, s.finished_at
        FROM runs r INDEXED BY runs_by_automation CROSS JOIN steps s ON s.run = r.seq
        CROSS JOIN revisions v ON v.automation = r.automation AND v.number = r.revision
        WHERE r.automation = ? AND s.started_at IS NOT NULL AND s.kind IN ('command', 'tool', 'prompt')
        ORDER BY r.seq DESC LIMIT ?""",
        (automation, limit),
    )


def lately_at_work(db: Database, owner: int, since: str) -> list[str]:
    """Their automations that a file or another automation starts, and that are executing or have ended since."""
    rows = db.all(
        """SELECT id FROM automations INDEXED BY automations_by_activity
        WHERE owner = ? AND deleted_at IS NULL AND last_run_at >= ? AND (listens = 'watch' OR follows IS NOT NULL)
        UNION SELECT automation FROM runs INDEXED BY one_executing
        WHERE status IN ('starting', 'running', 'cancelling') AND owner = ? AND trigger IN ('watch', 'after')""",
        (owner, since, owner),
    )
    return [row[0] for row in rows]


def latest_events(db: Database, automation: str, limit: int) -> list[Row]:
    """Each one's `path`, and the run `during` which that file changed."""
    return db.all(
        """SELECT json_extract(event, '$.path') AS path, json_extract(event, '$.during') AS during
        FROM runs WHERE automation = ? AND trigger = 'watch' ORDER BY seq DESC LIMIT ?""",
        (automation, limit),
    )
