"""Where each content of a person's library item stands in review, and who wrote what was promoted."""

from collections.abc import Mapping
from typing import NamedTuple

import orjson

from rota.core.library_views import ReviewStatus
from rota.store.database import Database, Row

_OF_ITEM = "owner = ? AND item = ?"
_COLUMNS = "r.owner, item, digest, status, note, comment, submitted_at, decided_at, u.name AS reviewer"
_JOINED = f"SELECT {_COLUMNS} FROM reviews r LEFT JOIN users u ON u.id = r.reviewer"


class Subject(NamedTuple):
    owner: int
    item: str  # like tool:word_count
    digest: str


def get(db: Database, subject: Subject) -> Row | None:
    row: Row | None = db.one(f"{_JOINED} WHERE r.{_OF_ITEM} AND digest = ?", subject)
    return row


def statuses(db: Database, owner: int | None) -> dict[tuple[int, str], dict[str, ReviewStatus]]:
    """By owner and item, and then by digest. With no `owner`, everybody's."""
    found: dict[tuple[int, str], dict[str, ReviewStatus]] = {}
    for row in db.all("SELECT owner, item, digest, status FROM reviews WHERE ?1 IS NULL OR owner = ?1", (owner,)):
        found.setdefault((row["owner"], row["item"]), {})[row["digest"]] = row["status"]
    return found


def submitted(db: Database, owner: int | None) -> list[Row]:
    """The oldest first. An item may have been edited since."""
    which = "status = 'submitted' AND (?1 IS NULL OR r.owner = ?1)"
    return db.all(f"{_JOINED} WHERE {which} ORDER BY submitted_at, r.rowid", (owner,))


def last_decision(db: Database, owner: int, item: str) -> Row | None:
    which = f"r.{_OF_ITEM} AND decided_at IS NOT NULL"
    row: Row | None = db.one(f"{_JOINED} WHERE {which} ORDER BY decided_at DESC LIMIT 1", (owner, item))
    return row


def submit(db: Database, subject: Subject, note: str | None, now: str) -> None:
    """In place of whatever else of this item was waiting. A rejection of this content keeps its comment."""
    withdraw(db, subject.owner, subject.item)
    db.all(
        """INSERT INTO reviews (owner, item, digest, status, note, submitted_at) VALUES (?, ?, ?, 'submitted', ?4, ?5)
        ON CONFLICT DO UPDATE SET status = 'submitted', note = ?4, submitted_at = ?5""",
        (*subject, note, now),
    )


def withdraw(db: Database, owner: int, item: str) -> None:
    """What was rejected before it was submitted again is rejected still."""
    waiting = f"{_OF_ITEM} AND status = 'submitted'"
    db.all(f"DELETE FROM reviews WHERE {waiting} AND decided_at IS NULL", (owner, item))
    db.all(f"UPDATE reviews SET status = 'rejected' WHERE {waiting}", (owner, item))


def decide(db: Database, subject: Subject, status: str, reviewer: int, comment: str | None, now: str) -> None:
    """It ends any approval of other content, so that the author cannot go back to that unseen."""
    db.all(f"DELETE FROM reviews WHERE {_OF_ITEM} AND digest != ? AND status = 'approved'", subject)
    columns = {"status": status, "reviewer": reviewer, "comment": comment, "decided_at": now}
    db.update("reviews", columns, f"WHERE {_OF_ITEM} AND digest = ?", list(subject))


def forget(db: Database, owner: int, item: str) -> None:
    db.all(f"DELETE FROM reviews WHERE {_OF_ITEM}", (owner, item))


def keep_approved(db: Database, subject: Subject, files: Mapping[str, bytes]) -> None:
    """To show a later reviewer what has changed since."""
    texts = orjson.dumps({name: content.decode() for name, content in files.items()}).decode()
    db.all("INSERT OR REPLACE INTO approved_items VALUES (?, ?, ?, ?)", (*subject, texts))


def drop_approved(db: Database, subject: Subject) -> None:
    db.all(f"DELETE FROM approved_items WHERE {_OF_ITEM} AND digest = ?", subject)


def last_approved(db: Database, owner: int, item: str) -> dict[str, bytes] | None:
    row = db.one(f"SELECT files FROM approved_items WHERE {_OF_ITEM}", (owner, item))
    return {name: text.encode() for name, text in orjson.loads(row["files"]).items()} if row else None


def record_promotion(db: Database, subject: Subject) -> None:
    db.all("INSERT OR REPLACE INTO promoted_items (author, item, digest) VALUES (?, ?, ?)", subject)


def forget_promotion(db: Database, item: str) -> None:
    db.all("DELETE FROM promoted_items WHERE item = ?", (item,))


def promotions(db: Database) -> dict[str, Row]:
    rows = db.all("SELECT item, digest, u.name AS author FROM promoted_items p JOIN users u ON u.id = p.author")
    return {row["item"]: row for row in rows}
