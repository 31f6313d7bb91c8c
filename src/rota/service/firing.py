"""Turns due times into runs. Each run is recorded, and its trigger advanced, in one transaction."""

from datetime import datetime

from rota.core.result import Result
from rota.core.schedule import Once, fire
from rota.core.states import Reason, Status
from rota.core.times import iso
from rota.service import gate, planning, projects, stored, telling
from rota.service.context import Context
from rota.service.stored import Unreadable
from rota.store import automations, runs
from rota.store.database import Row

_BATCH = 50  # then the API and the dispatcher get a turn


def fire_due(ctx: Context) -> None:
    now = ctx.now()
    if due := automations.due(ctx.db, iso(now), _BATCH):
        for workspace in {row["workspace"] for row in due if row["source"]}:
            projects.sync(ctx, workspace)
        with ctx.db.transaction():
            for row in automations.due(ctx.db, iso(now), _BATCH):
                if row["source"] and row["id"] not in {seen["id"] for seen in due}:
                    continue  # its file has not been looked at; the next turn does that
                try:
                    _fire(ctx, row, now)
                except Unreadable as error:
                    set_aside(ctx, row, error.message)


def replan_after_clock_step(ctx: Context) -> None:
    """A due time chosen by a clock that was ahead could be years away."""
    if rows := automations.planned_after(ctx.db, ctx.stamp()):
        with ctx.db.transaction():
            for row in rows:
                try:
                    planning.plan(ctx, row)
                except Unreadable as error:
                    set_aside(ctx, row, error.message)


def set_aside(ctx: Context, row: Row, error: str) -> None:
    """One broken automation must not stop the others."""
    gate.hold(ctx, row["id"], "error", error=error)
    telling.tell(ctx, row, "paused", f"{row['name']} is paused", error)


def _fire(ctx: Context, row: Row, now: datetime) -> None:
    schedule, first, stamp = stored.schedule_for(row), datetime.fromisoformat(row["next_run_at"]), iso(now)
    if schedule is None:
        raise Unreadable("It is due, but its stored definition has no schedule. Replace it with `rota apply`.")
    firing = fire(schedule, first, now, skip_late=stored.definition_of(row).missed == "skip")
    trigger = "once" if isinstance(schedule, Once) else "schedule"

    def record(slot: datetime, count: int, skip: Result | None) -> None:
        key = planning.occurrence(schedule, slot)
        run = runs.enqueue(
            ctx.db, row, stamp, ctx.actor.name, trigger, occurrence=key, scheduled_for=iso(slot), slots=count
        )
        if run and skip:
            runs.finish(ctx.db, run["id"], skip, stamp)

    if firing.missed:
        what = "1 slot was" if firing.missed == 1 else f"{firing.missed:,} slots were"
        record(
            first,
            firing.missed,
            Result(Status.SKIPPED, Reason.MISSED, f"{what} missed while Rota was down or the machine slept."),
        )
    if firing.run:
        busy = trigger == "schedule" and runs.unfinished(ctx.db, row["id"])
        overlap = Result(Status.SKIPPED, Reason.OVERLAP, f"Run {busy[0]['id']} had not finished.") if busy else None
        record(firing.run, 1, overlap)
    # A record of missed slots takes the key of the first.
    following = planning.free_slot(ctx, row, schedule, firing.next)
    automations.change(ctx.db, row["id"], "fired", stamp, next_run_at=following, planned_at=stamp)
