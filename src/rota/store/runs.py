"""Runs as they are made and moved. Every change of status goes through `move`."""

from collections.abc import Mapping
from datetime import datetime

import orjson

from rota.core import states
from rota.core.result import Result
from rota.core.states import Reason, Status
from rota.store import automations, events, totals
from rota.store.database import Database, Row, new_id
from rota.store.results import result_columns
from rota.store.within import among

_EXECUTING = "status IN ('starting', 'running', 'cancelling')"


def enqueue(db: Database, automation: Row, now: str, actor: str, trigger: str, **columns: object) -> Row | None:
    """None if this occurrence has a run already. With no `occurrence`, the run is its own."""
    id = new_id()
    last = db.one("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'runs'")[0]
    run: Row | None = db.insert(
        "runs",
        {
            # Microseconds, but never backwards. The gaps let imported history take its place in time.
            "seq": max(last + 1, round(datetime.fromisoformat(now).timestamp() * 1e6)),
            "id": id,
            "automation": automation["id"],
            **{name: automation[name] for name in ("revision", "owner", "workspace", "lane", "sponsor")},
            "actor": actor,
            "trigger": trigger,
            "occurrence": id,
            "status": Status.QUEUED,
            "queued_at": now,
            **columns,
        },
        "ON CONFLICT (automation, occurrence) DO NOTHING RETURNING *",
    )
    if run:
        events.add(db, now, "run", Status.QUEUED, run["workspace"], run["automation"], id)
    return run


def move(db: Database, id: str, to: Status, now: str, columns: Mapping[str, object] = {}) -> Row | None:
    """None, and no change, unless the move is legal from the state that the run is in at this moment."""
    sources = ", ".join(f"'{source}'" for source in states.sources(to))
    changes = {"status": to, **columns, **({"finished_at": now} if to in states.FINAL else {})}
    moved = db.update("runs", changes, f"WHERE id = ? AND +status IN ({sources}) RETURNING *", (id,))
    if not moved:
        return None
    run: Row = moved[0]
    events.add(db, now, "run", to, run["workspace"], run["automation"], id)
    if to in states.FINAL:
        totals.add(db, run)
        if run["started_at"]:
            automations.update(db, run["automation"], **as_last_run(run))
    return run


def as_last_run(run: Row) -> dict[str, object]:
    """What its automation keeps of it."""
    brief = {"id": run["id"], "status": run["status"], "verdict": run["verdict"], "at": run["started_at"]}
    return {"last_run": orjson.dumps(brief).decode(), "last_run_at": run["finished_at"]}


def finish(db: Database, id: str, result: Result, now: str, duration_ms: int | None = None) -> Row | None:
    attention = (result.status in states.BAD and result.reason is not Reason.REJECTED) or result.verdict == "attention"
    own = {"needs_attention": attention, "duration_ms": duration_ms, "checked": result.checked, "branch": result.branch}
    return move(db, id, result.status, now, result_columns(result) | own)


def request_stop(db: Database, id: str, cause: Reason, now: str) -> None:
    """The first cause stands: a run that is already cancelling cannot move there again."""
    move(db, id, Status.CANCELLING, now, {"stop_cause": cause})


def amend(db: Database, id: str, **columns: object) -> None:
    db.update("runs", columns, "WHERE id = ? AND finished_at IS NULL", (id,))


def get(db: Database, id: str) -> Row:
    run: Row = db.one("SELECT * FROM runs WHERE id = ?", (id,))
    return run


def queuing_owners(db: Database, lane: str) -> list[int]:
    """Whose runs are queued. It costs one look for each person, however many runs they have."""
    first = "SELECT min(owner) FROM runs INDEXED BY runs_queued WHERE status = 'queued' AND first_in_line AND lane = ?1"
    rows = db.all(
        f"""WITH RECURSIVE people (id) AS (
            SELECT ({first}) UNION ALL SELECT ({first} AND owner > people.id) FROM people WHERE people.id IS NOT NULL
        ) SELECT id FROM people WHERE id IS NOT NULL""",
        (lane,),
    )
    return [row["id"] for row in rows]


def next_queued(db: Database, lane: str, owner: int) -> Row | None:
    """Their oldest that may start. What a trigger queued waits while its automation is paused."""
    run: Row | None = db.one(
        f"""SELECT r.* FROM runs r INDEXED BY runs_queued CROSS JOIN automations a ON a.id = r.automation
        WHERE r.status = 'queued' AND r.first_in_line AND r.lane = ? AND r.owner = ? AND r.held_until IS NULL
        AND (r.trigger = 'manual' OR (a.enabled AND a.held IS NULL))
        AND NOT EXISTS (SELECT 1 FROM runs INDEXED BY one_executing WHERE automation = r.automation AND {_EXECUTING})
        ORDER BY r.seq LIMIT 1""",
        (lane, owner),
    )
    return run


def next_resumable(db: Database, lane: str) -> Row | None:
    run: Row | None = db.one(
        f"""SELECT r.* FROM runs r INDEXED BY runs_resumable WHERE r.resumable AND r.status = 'waiting'
        AND (r.lane = 'fleet') = (? = 'fleet')
        AND NOT EXISTS (SELECT 1 FROM runs INDEXED BY one_executing WHERE automation = r.automation AND {_EXECUTING})
        ORDER BY r.seq LIMIT 1""",
        (lane,),
    )
    return run


def is_starting(db: Database, id: str) -> bool:
    return bool(db.one("SELECT status = 'starting' FROM runs WHERE id = ?", (id,))[0])


def count_unfinished(db: Database, automation: str) -> int:
    sql = "SELECT count(*) FROM runs INDEXED BY runs_unfinished WHERE automation = ? AND finished_at IS NULL"
    return int(db.one(sql, (automation,))[0])


def release_held(db: Database, until: str) -> None:
    """Queued runs that waited for a budget are looked at again."""
    db.all("UPDATE runs SET held_until = NULL WHERE held_until <= ? AND status = 'queued'", (until,))


def next_release(db: Database) -> str | None:
    at: str | None = db.one("SELECT min(held_until) FROM runs WHERE held_until IS NOT NULL AND status = 'queued'")[0]
    return at


def executing(db: Database) -> list[Row]:
    return db.all(f"SELECT * FROM runs WHERE {_EXECUTING}")


def using(db: Database, digest: str) -> list[Row]:
    """The unfinished ones that use a library item of this content."""
    which = "finished_at IS NULL AND instr(library, ?)"
    return db.all(f"SELECT id, status FROM runs INDEXED BY runs_unfinished WHERE {which}", (digest,))


def unfinished(db: Database, automation: str) -> list[Row]:
    which = "automation = ? AND finished_at IS NULL"
    return db.all(
        f"SELECT id, status, trigger, enables FROM runs INDEXED BY runs_unfinished WHERE {which}", (automation,)
    )


def of_occurrence(db: Database, automation: str, occurrence: str) -> str | None:
    row = db.one("SELECT id FROM runs WHERE automation = ? AND occurrence = ?", (automation, occurrence))
    return row["id"] if row else None


def nth_latest_delivery(db: Database, automation: str, n: int) -> str | None:
    """When the webhook's delivery `n` before the next one arrived."""
    latest = "SELECT queued_at FROM runs WHERE automation = ? AND trigger = 'webhook' ORDER BY seq DESC"
    row = db.one(f"{latest} LIMIT 1 OFFSET ?", (automation, n - 1))
    return row["queued_at"] if row else None


def mark_seen(db: Database, now: str, run: Row) -> int:
    seen = db.all("UPDATE runs SET needs_attention = 0 WHERE id = ? AND needs_attention RETURNING 1", (run["id"],))
    if seen:
        events.add(db, now, "run", "seen", run["workspace"], None, run["id"])
    return len(seen)


def mark_newest_seen(db: Database, now: str, within: str | int, before: int, limit: int) -> list[int]:
    newest = f"""SELECT seq FROM runs INDEXED BY workspace_needing_attention
    WHERE needs_attention AND {among("workspace", within, "?")} AND seq < ? ORDER BY seq DESC LIMIT ?"""
    seen = db.all(f"UPDATE runs SET needs_attention = 0 WHERE seq IN ({newest}) RETURNING seq", (within, before, limit))
    if seen:
        workspace, owner = (within, None) if isinstance(within, str) else (None, within)
        events.add(db, now, "run", "seen", workspace, None, owner=owner)
    return [row[0] for row in seen]


# A retry looks for finished steps in all the runs before it, so they are kept for as long as it is.
_PRUNABLE = """runs old WHERE queued_at < ?1 AND finished_at < ?1 AND (status = 'completed' OR NOT EXISTS (
WITH RECURSIVE retries (id, finished_at) AS (
    SELECT old.id, old.finished_at UNION ALL
    SELECT r.id, r.finished_at FROM retries CROSS JOIN runs r
    ON r.automation = old.automation AND r.occurrence = 'retry:' || retries.id
) SELECT 1 FROM retries WHERE finished_at IS NULL OR finished_at >= ?1))"""


def prunable(db: Database, before: str, limit: int) -> list[str]:
    sql = f"SELECT id FROM {_PRUNABLE} ORDER BY queued_at LIMIT ?2"
    return [row["id"] for row in db.all(sql, (before, limit))]


def count_prunable(db: Database, before: str) -> int:
    return int(db.one(f"SELECT count(*) FROM {_PRUNABLE}", (before,))[0])


def delete(db: Database, ids: list[str]) -> None:
    db.all("DELETE FROM runs WHERE id IN (SELECT value FROM json_each(?))", (orjson.dumps(ids).decode(),))
