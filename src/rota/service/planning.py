"""Chooses an automation's next due time."""

from datetime import datetime

from rota.core.schedule import Once, Schedule
from rota.core.times import iso
from rota.service import stored
from rota.service.context import Context
from rota.store import automations, runs
from rota.store.database import Row


def occurrence(schedule: Schedule, slot: datetime) -> str:
    return f"{'once' if isinstance(schedule, Once) else 'slot'}:{iso(slot)}"


def plan(ctx: Context, row: Row) -> None:
    """Sets the next due time from now."""
    schedule, now = stored.schedule_for(row), ctx.now()
    slot = schedule.at if isinstance(schedule, Once) else schedule.next_after(now) if schedule else None
    automations.update(ctx.db, row["id"], next_run_at=free_slot(ctx, row, schedule, slot), planned_at=iso(now))


def free_slot(ctx: Context, row: Row, schedule: Schedule | None, slot: datetime | None) -> str | None:
    """The first from `slot` on that has no run. After the clock has stepped back, some have."""
    while schedule and slot and runs.of_occurrence(ctx.db, row["id"], occurrence(schedule, slot)):
        slot = schedule.next_after(slot)
    return iso(slot)
