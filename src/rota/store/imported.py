"""What has come from other systems, and their finished runs as they enter the history."""

import os

from rota.core.old_jobs import OldRun
from rota.core.result import Result
from rota.core.times import iso
from rota.store import facts, runs, totals
from rota.store.database import Database, Row, new_id
from rota.store.results import result_columns

_FIND = "SELECT automation, was_enabled FROM imported WHERE owner = ? AND system = ? AND id = ?"


def job(db: Database, owner: int, system: str, id: str) -> Row | None:
    row: Row | None = db.one(_FIND, (owner, system, id))
    return row


def add_job(db: Database, owner: int, system: str, id: str, automation: str, was_enabled: bool) -> None:
    db.insert(
        "imported", {"owner": owner, "system": system, "id": id, "automation": automation, "was_enabled": was_enabled}
    )


def note_enabled(db: Database, owner: int, system: str, id: str) -> None:
    db.update("imported", {"was_enabled": True}, "WHERE owner = ? AND system = ? AND id = ?", (owner, system, id))


def has_run(db: Database, owner: int, system: str, id: str) -> bool:
    """Kept apart from the run, so that one that was pruned does not come back and count twice."""
    return bool(job(db, owner, f"{system} run", id))


def add_run(db: Database, system: str, automation: Row, old: OldRun, result: Result, after: int) -> int:
    """Its `seq`, which is its place in time, and above `after`. It raises no event, and needs no attention."""
    seq = max(round(old.queued_at.timestamp() * 1e6), after + 1)
    while db.one("SELECT 1 FROM runs WHERE seq = ?", (seq,)):
        seq += 1
    times = {name: iso(getattr(old, name)) for name in ("scheduled_for", "queued_at", "started_at", "finished_at")}
    columns = {
        "seq": seq,
        "id": new_id(),
        "automation": automation["id"],
        "revision": 1,
        **{name: automation[name] for name in ("owner", "workspace", "lane")},
        "actor": system,
        "trigger": "manual" if old.manual else "once" if automation["terminated"] == "once" else "schedule",
        "occurrence": f"{system}:{old.id}",
        "status": result.status,
        "duration_ms": old.duration_ms,
        **times,
        **result_columns(result),
    }
    db.insert("runs", columns)
    # Setting the finish is what puts a run's text in the search index.
    run = db.update("runs", {"finished_at": times["finished_at"]}, "WHERE seq = ? RETURNING *", (seq,))[0]
    totals.add(db, run)
    add_job(db, automation["owner"], f"{system} run", old.id, automation["id"], False)
    if run["started_at"]:
        where = "WHERE id = ? AND coalesce(last_run_at, '') <= ?"
        db.update("automations", runs.as_last_run(run), where, (automation["id"], run["finished_at"]))
    return seq


def _file_fact(owner: int, path: str) -> str:
    return f"imported:{owner}:" + os.fsencode(os.path.realpath(path)).decode(errors="backslashreplace")


def has_file(db: Database, owner: int, path: str) -> bool:
    return facts.get(db, _file_fact(owner, path)) is not None


def add_file(db: Database, owner: int, path: str, now: str) -> None:
    facts.put(db, _file_fact(owner, path), now)


def is_imported(db: Database, automation: str) -> bool:
    return bool(db.one("SELECT 1 FROM imported WHERE automation = ?", (automation,)))
