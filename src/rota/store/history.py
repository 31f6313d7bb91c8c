"""Runs as people read them: one, a page, or in brief."""

from dataclasses import dataclass
from typing import Any, cast

import orjson

from rota.core import limits
from rota.core.views import Outcome, Run, Step
from rota.store import deliveries, notices, search, workspaces
from rota.store.database import Database, Row
from rota.store.results import USAGE
from rota.store.within import Within, among

_RUN = """r.seq, r.id, a.name, r.automation, r.workspace, r.revision, r.trigger, r.actor, r.status,
coalesce(r.reason, CASE r.status WHEN 'cancelling' THEN r.stop_cause END), r.error, {output}, r.verdict, r.slots,
r.scheduled_for, r.queued_at, r.started_at, r.deadline, r.finished_at, r.duration_ms, r.model, r.thinking, r.summary,
r.branch, r.checked, r.needs_attention, r.input_tokens, r.output_tokens, r.cache_read_tokens, r.cache_write_tokens,
r.cost_micros, r.usage_partial"""
_RUN_KEYS = """id automation automation_id workspace revision trigger actor status reason error output verdict slots
scheduled_for queued_at started_at deadline finished_at duration_ms model thinking summary branch""".split()  # noqa: SIM905
_USAGE_KEYS = ("input", "output", "cache_read", "cache_write", "cost_micros")
_STEP_KEYS = ("id", "kind", "status", "reason", "error", "exit_code", "started_at", "finished_at")
_FULL_STEP_KEYS = (
    *_STEP_KEYS,
    *("output", "needs", "data", "attempts", "reused", "model", "question", "expires_at", "worker", "waits"),
)
_STEPS_IN_FULL = f"SELECT {', '.join((*_FULL_STEP_KEYS, *USAGE))} FROM steps WHERE run = ? ORDER BY position, rowid"
_LIMIT = limits.LISTED_OUTPUT_CHARS
_CUT = f"""CASE WHEN length(r.output) > {_LIMIT}
THEN substr(r.output, 1, {_LIMIT}) || char(10) || '[… shortened in lists; the run itself has the rest …]'
ELSE r.output END"""


@dataclass(frozen=True)
class Filter:
    automation: str | None = None
    within: Within = None
    statuses: tuple[str, ...] = ()
    needs_attention: bool = False
    since: str | None = None
    search: str | None = None
    brief: bool = False  # without the steps of finished runs


def ids_starting(db: Database, prefix: str, within: Within) -> list[str]:
    which = f"id >= ?1 AND id < ?1 || '~' AND {among('+workspace', within, '?2')}"
    return [row["id"] for row in db.all(f"SELECT id FROM runs WHERE {which} LIMIT 5", (prefix, within))]


def one(db: Database, id: str) -> Run:
    sql = (
        f"SELECT {_RUN.format(output='r.output')} FROM runs r JOIN automations a ON a.id = r.automation WHERE r.id = ?"
    )
    run = cast(Run, _view(db.one(sql, (id,))))
    row = db.one("SELECT seq, data, retry_of FROM runs WHERE id = ?", (id,))
    run["data"], run["retry_of"] = row["data"] and orjson.loads(row["data"]), row["retry_of"]
    run["steps"] = list(map(_step_in_full, db.all(_STEPS_IN_FULL, (row["seq"],))))
    run["deliveries"] = deliveries.of_notices(db, notices.of_run(db, id))
    return run


def _step_in_full(row: Row) -> Step:
    view: dict[str, Any] = dict(zip(_FULL_STEP_KEYS, row, strict=False), usage=_usage(row))
    view["needs"], view["data"] = orjson.loads(view["needs"]), view["data"] and orjson.loads(view["data"])
    view["reused"], view["waits"] = bool(view["reused"]), None if view["finished_at"] else view["waits"]
    return cast(Step, view)


def page(db: Database, only: Filter, before: int | None, limit: int) -> tuple[list[Run], int | None]:
    """The newest first, and where the next page begins."""
    statuses = {f"status{index}": status for index, status in enumerate(only.statuses)}
    # The index is named, because the planner knows nothing of how uneven these columns are.
    by_status, by_workspace = "_status" if statuses else "", only.within and not only.automation
    conditions = [
        (only.needs_attention, "r.needs_attention", f"{'workspace' if by_workspace else 'runs'}_needing_attention"),
        (only.automation, "r.automation = :automation", f"runs_by_automation{by_status}"),
        (only.within, among("r.workspace", only.within), f"runs_by_workspace{by_status}"),
        (statuses, f"r.status IN ({', '.join(f':{name}' for name in statuses)})", "runs_by_status"),
    ]
    where = [condition for wanted, condition, _ in conditions if wanted]
    source = next((f"runs r INDEXED BY {index}" for wanted, _, index in conditions if wanted), "runs r NOT INDEXED")
    order = "r.seq"
    if only.search:
        if only.needs_attention:  # few do, so the others are passed over without reading them
            where = [f"+t.rowid IN (SELECT r.seq FROM {source} WHERE {' AND '.join(where)})"]
        source, order = "run_text t CROSS JOIN runs r ON r.seq = t.rowid", "t.rowid"
        where.append("run_text MATCH :words")
    if before:
        where.append(f"{order} < :before")
    if only.since:
        first = "SELECT seq FROM runs INDEXED BY runs_by_time WHERE queued_at >= :since ORDER BY queued_at LIMIT 1"
        where.append(f"+r.queued_at >= :since AND {order} >= ({first})")
    if only.within and not workspaces.listed(db, only.within):
        return [], None  # or a search would read every match
    words = only.search and search.query(db, only.search, only.automation, only.within, only.statuses)
    # Chosen apart from the join: then SQLite reads one page for each status, not every run that has it.
    chosen = f"SELECT r.seq FROM {source} WHERE {' AND '.join(where) or 1} ORDER BY {order} DESC LIMIT :limit"
    rows = db.all(
        f"SELECT {_RUN.format(output=_CUT)} FROM runs r CROSS JOIN automations a ON a.id = r.automation "
        f"WHERE r.seq IN ({chosen}) ORDER BY r.seq DESC",
        {**vars(only), **statuses, "words": words, "before": before, "limit": limit + 1},
    )
    return _views(db, rows[:limit], only.brief), rows[limit - 1]["seq"] if len(rows) > limit else None


def _usage(row: Row) -> dict[str, Any]:
    """From the row's last columns."""
    return dict(zip(_USAGE_KEYS, row[-6:], strict=False), partial=bool(row[-1]))


def _view(row: Row) -> dict[str, Any]:
    view = dict(zip(_RUN_KEYS, row[1:], strict=False))
    view["checked"], view["needs_attention"] = bool(row[-8]), bool(row[-7])
    view["usage"], view["steps"] = _usage(row), []
    return view


def _views(db: Database, rows: list[Row], brief: bool) -> list[Run]:
    views = {row[0]: _view(row) for row in rows}
    with_steps = [seq for seq, view in views.items() if not (brief and view["finished_at"])]
    for step in db.all(
        f"SELECT {', '.join(_STEP_KEYS)}, {_CUT}, run FROM steps r "
        "WHERE run IN (SELECT value FROM json_each(?)) ORDER BY position, rowid",
        (orjson.dumps(with_steps).decode(),),
    ):
        views[step[-1]]["steps"].append(dict(zip(_STEP_KEYS, step, strict=False), output=step[-2]))
    return cast(list[Run], list(views.values()))


def outcomes(db: Database, automation: str, limit: int) -> list[Outcome]:
    """The newest first."""
    rows = db.all(
        "SELECT id, status, verdict, coalesce(started_at, scheduled_for, queued_at) FROM runs "
        "INDEXED BY runs_by_automation WHERE automation = ? ORDER BY seq DESC LIMIT ?",
        (automation, limit),
    )
    return [{"id": id, "status": status, "verdict": verdict, "at": at} for id, status, verdict, at in rows]


def count_active(db: Database, within: Within) -> int:
    which = f"finished_at IS NULL AND {among('workspace', within, '?')}"
    return int(db.one(f"SELECT count(*) FROM runs INDEXED BY runs_unfinished WHERE {which}", (within,))[0])
