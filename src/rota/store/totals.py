"""Sums over finished runs, by scope (everything, a workspace or an automation) and span (a day, or all time)."""

import math
from datetime import date, datetime, timedelta
from typing import Any

from rota.core import states
from rota.core.states import Status
from rota.store import facts
from rota.store.database import Database, Row
from rota.store.results import usage_of
from rota.store.within import Within, among

EVERYTHING, ALWAYS = "*", "all"
WINDOWS = {"7d": 7, "30d": 30}
FIGURES = ("runs", "completed", "failed", "skipped", "tokens", "cost_micros", "unknown_tokens", "unknown_cost")
_SUMS = ", ".join(f"coalesce(sum({name}), 0) AS {name}" for name in FIGURES)
_ADD = f"""INSERT INTO totals
SELECT column1, column2, column3, {", ".join(f":{name}" for name in FIGURES)} FROM (VALUES
    ('*', 'all', NULL), ('*', :day, NULL), (:workspace, 'all', NULL), (:workspace, :day, NULL),
    (:automation, 'all', :workspace), (:automation, :day, :workspace),
    (:automation, '7d', :workspace), (:automation, '30d', :workspace)
) WHERE true
ON CONFLICT DO UPDATE SET workspace = excluded.workspace,
{", ".join(f"{name} = {name} + excluded.{name}" for name in FIGURES)}"""
_ADD_DURATION = """INSERT INTO durations
VALUES ('*', 'all', :bucket, 1), ('*', :day, :bucket, 1),
    (:workspace, 'all', :bucket, 1), (:workspace, :day, :bucket, 1)
ON CONFLICT DO UPDATE SET runs = runs + 1"""
_BUCKET_RATIO = 1.04


def local_day(db: Database, instant: datetime) -> date:
    return instant.astimezone(db.zone).date()


def add(db: Database, run: Row) -> None:
    usage = usage_of(run)
    values = {
        "day": local_day(db, datetime.fromisoformat(run["finished_at"])).isoformat(),
        "workspace": run["workspace"],
        "automation": run["automation"],
        "runs": 1,
        "completed": run["status"] == Status.COMPLETED,
        "failed": run["status"] in states.BAD,
        "skipped": run["status"] == Status.SKIPPED,
        "tokens": usage.tokens,
        "cost_micros": usage.cost_micros or 0,
        "unknown_tokens": usage.input is None or usage.partial,
        "unknown_cost": usage.cost_micros is None or usage.partial,
    }
    db.all(_ADD, values)
    if (ms := run["duration_ms"]) is not None:
        bucket = ms and round(_BUCKET_RATIO ** round(math.log(ms, _BUCKET_RATIO)))
        db.all(_ADD_DURATION, values | {"bucket": bucket})


def roll_windows(db: Database, today: date) -> None:
    """Sums each automation's last 7 and 30 days afresh, once a day."""
    if facts.get(db, "windows_day") == today.isoformat():
        return
    with db.transaction():
        for span, days in WINDOWS.items():
            db.all("DELETE FROM totals WHERE span = ? AND workspace IS NOT NULL", (span,))
            db.all(
                f"""INSERT INTO totals SELECT scope, ?, max(workspace), {_SUMS} FROM totals INDEXED BY costliest
                WHERE span BETWEEN ? AND ? AND workspace IS NOT NULL GROUP BY scope""",
                (span, (today - timedelta(days - 1)).isoformat(), today.isoformat()),
            )
        facts.put(db, "windows_day", today.isoformat())


def void_windows(db: Database) -> None:
    """`add` takes every run to be of the last 7 days, so those sums must be made afresh."""
    facts.put(db, "windows_day", "")


def view(row: Row) -> Any:
    """A sum of nothing but unknowns is unknown, not 0."""
    totals = dict(row)
    for figure, unknown in (("tokens", "unknown_tokens"), ("cost_micros", "unknown_cost")):
        if totals[unknown] and not totals[figure]:
            totals[figure] = None
    return totals


def _of(scope: Within) -> tuple[str, str | int]:
    """The condition and its value. A person's sums are those of their workspaces."""
    return among("scope", scope or EVERYTHING, "?"), scope or EVERYTHING


def summed(db: Database, scope: Within, first: str, last: str) -> Row:
    """`scope` can also be an automation's id."""
    which, key = _of(scope)
    row: Row = db.one(f"SELECT {_SUMS} FROM totals WHERE {which} AND span BETWEEN ? AND ?", (key, first, last))
    return row


def by_day(db: Database, within: Within, first: str, last: str) -> list[Row]:
    which, key = _of(within)
    sql = f"SELECT span AS day, {_SUMS} FROM totals WHERE {which} AND span BETWEEN ? AND ? GROUP BY span ORDER BY span"
    return db.all(sql, (key, first, last))


def costliest(db: Database, span: str, within: Within, limit: int) -> list[Row]:
    index, order = "costliest_in_workspace" if within else "costliest", "ORDER BY cost_micros DESC, runs DESC"
    # From the index alone, so that of a person's many workspaces only the rows that are wanted are read.
    chosen = f"""SELECT scope FROM totals INDEXED BY {index}
    WHERE span = ?1 AND workspace IS NOT NULL AND {among("workspace", within, "?2")} {order} LIMIT ?3"""
    return db.all(
        f"""SELECT a.id, a.name, {", ".join(FIGURES)} FROM totals t CROSS JOIN automations a ON a.id = t.scope
        WHERE span = ?1 AND t.scope IN ({chosen}) {order}""",
        (span, within, limit),
    )


def duration_percentiles(db: Database, within: Within, first: str, last: str, *shares: float) -> list[int | None]:
    which, key = _of(within)
    buckets = db.all(
        "SELECT bucket, sum(sum(runs)) OVER (ORDER BY bucket) FROM durations "
        f"WHERE {which} AND span BETWEEN ? AND ? GROUP BY bucket",
        (key, first, last),
    )
    return [next((ms for ms, so_far in buckets if so_far >= share * buckets[-1][1]), None) for share in shares]


def counts(db: Database, within: Within) -> dict[str, int]:
    sums = ", ".join(f"coalesce(sum({name}), 0) AS {name}" for name in ("automations", "enabled", "needs_attention"))
    return dict(db.one(f"SELECT {sums} FROM counts WHERE {among('workspace', within, '?')}", (within,)))
