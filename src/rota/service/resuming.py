"""The first start from a backup. The old daemon may have gone on after it was taken, so nothing of then is begun."""

import contextlib
import shlex
from dataclasses import replace
from datetime import datetime

from rota.core import phrases
from rota.core.result import Result
from rota.core.schedule import Once
from rota.core.states import Reason, Status
from rota.core.times import iso
from rota.service import alarms, gate, lifecycle, occurrences, planning, rights, stored, telling
from rota.service.context import Context
from rota.service.stored import Unreadable
from rota.store import automations, carried, deliveries, restored, runs, steps, users, watched
from rota.store.database import Row
from rota.store.deliveries import Address


def resume(ctx: Context) -> None:
    """Before any loop starts."""
    if not (origin := restored.origin(ctx.db)):
        return
    from rota.service import leaving

    doubt = f"Rota was restored from a backup of {origin.at}, and has no record of what happened after it."
    unknown = Result(Status.UNKNOWN, Reason.RESTORED, f"{doubt} This may have run, so it is not repeated.")
    with ctx.db.transaction():
        restored.move_workspaces(ctx.db, origin.home, str(ctx.home.root))
        for to in deliveries.waiting(ctx.db):
            deliveries.abandon(ctx.db, Address(to["owner"], to["destination"]), f"{doubt} It may have been sent.")
        for id in watched.subjects(ctx.db):
            watched.clear(ctx.db, id)  # so the files that are there now count as known
        unfinished = restored.unfinished_runs(ctx.db)
        for run in unfinished:
            _close(ctx, run, unknown)
        busy = {run["automation"] for run in unfinished}
        for id in restored.live_automations(ctx.db):
            with contextlib.suppress(Unreadable):  # it cannot run either
                row = automations.get(ctx.db, id)
                was_due = _pass_slots(ctx, row, unknown, doubt)
                if was_due or id in busy or row["listens"] or row["follows"]:
                    _pause_if_forgetful(ctx, automations.get(ctx.db, id), doubt)
            if (row := automations.get(ctx.db, id))["alarm_at"]:
                alarms.wind(ctx, row)
        if not restored.access_stands(ctx.db):
            _end_all_access(ctx, doubt)
        for user in users.listed(ctx.db):
            if user["disabled_at"]:
                rights.suspend(ctx, user["id"])
            if user["removed_at"]:
                leaving.clear_out(ctx, user)
        for folder in restored.unshared(ctx.db):
            rights.hold_unless_sandboxed(ctx, automations.reaching(ctx.db, folder), folder)
        restored.unmark(ctx.db)


def _end_all_access(ctx: Context, doubt: str) -> None:
    """Any token, password, person or webhook URL may have been revoked since."""
    restored.end_all_access(ctx.db, ctx.stamp())
    for row in automations.of_owner(ctx.db, users.FIRST):
        if row["listens"] == "webhook" and occurrences.listens(row):
            why = "Its URL may have been replaced, and a delivery may have run already. Look over those that wait."
            _pause(ctx, row, f"{doubt} {why}")


def _close(ctx: Context, run: Row, unknown: Result) -> None:
    """With no aftermath: those that follow it may have run too."""
    now = ctx.stamp()
    if run["status"] == Status.QUEUED:
        runs.move(ctx.db, run["id"], Status.STARTING, now)
        if run["trigger"] == "once":
            lifecycle.use_up_trigger(ctx, run)
    elif run["status"] == Status.WAITING:
        runs.move(ctx.db, run["id"], Status.RUNNING, now)
    for step in steps.of_run(ctx.db, run["seq"]):
        steps.finish(ctx.db, run["seq"], step["id"], unknown, now)
    runs.finish(ctx.db, run["id"], replace(unknown, usage=lifecycle.usage_so_far(ctx, run)), now)


def _pass_slots(ctx: Context, row: Row, unknown: Result, doubt: str) -> bool:
    """One record stands for those that came due since. False if none did."""
    if not row["next_run_at"] or row["next_run_at"] > ctx.stamp() or not (schedule := stored.schedule_for(row)):
        return False
    first, once = datetime.fromisoformat(row["next_run_at"]), isinstance(schedule, Once)
    count = schedule.due(first, ctx.now())[0]
    columns = {"occurrence": planning.occurrence(schedule, first), "scheduled_for": iso(first), "slots": count}
    run = runs.enqueue(ctx.db, row, ctx.stamp(), ctx.actor.name, "once" if once else "schedule", **columns)
    if run and once:
        _close(ctx, run, unknown)
    elif run:
        why = f"{doubt} {phrases.count(count, 'slot')} came due, and may have run."
        runs.finish(ctx.db, run["id"], Result(Status.SKIPPED, Reason.RESTORED, why), ctx.stamp())
    if not once:
        planning.plan(ctx, row)
    return True


def _pause_if_forgetful(ctx: Context, row: Row, doubt: str) -> None:
    """One that goes by what it did before would do again what it did since the backup."""
    if not row["enabled"]:
        return
    if carried.memory(ctx.db, row["id"]) or carried.last_sighting(ctx.db, row["id"]):
        stale = "What it remembers of its earlier runs"
    elif stored.definition_of(row).max_runs:
        stale = "Its count towards `max_runs`"
    else:
        return
    _pause(ctx, row, f"{doubt} {stale} is as old as the backup, so it could repeat work.")


def _pause(ctx: Context, row: Row, why: str) -> None:
    gate.hold(ctx, row["id"], "restore")
    way_out = f"`rota enable {shlex.quote(row['name'])}` starts it."
    telling.tell(ctx, row, "paused", f"{row['name']} is paused", f"{why} {way_out}")
