"""Whether an automation runs unattended: the test before enabling, pausing, and the end of its schedule."""

import asyncio
import shlex
from collections.abc import Callable
from functools import cache

import orjson

from rota.core.definition import Definition
from rota.core.errors import Invalid, NotTested, Refused
from rota.core.result import Result
from rota.core.states import Reason, Status
from rota.core.views import Automation
from rota.library.scopes import Reading
from rota.service import alarms, bounds, occurrences, planning, shelves, showing, stored, telling
from rota.service.batches import paced
from rota.service.context import Context
from rota.service.stored import Unreadable
from rota.store import automations, imported, runs, users
from rota.store.database import Row


def enable(ctx: Context, row: Row) -> Automation:
    require_free_to_start(ctx, row, to_enable=True)
    if check_library(ctx, row):
        row = automations.get(ctx.db, row["id"])
    name = row["name"]
    if row["terminated"] == "once":
        raise Refused(f"{name!r} is a one-shot that has fired already. Edit `once` to a new time, or run it by hand.")
    if row["needs_test"] and not row["tested"]:
        raise NotTested(
            f"{name!r} has not completed a test run since it last changed. "
            f"`rota enable {shlex.quote(name)} --test` runs one, and enables it if that completes."
        )
    with ctx.db.transaction():
        switch_on(ctx, row)
    return showing.current(ctx, row["id"])


def is_unvouched(ctx: Context, row: Row) -> bool:
    """Imported, perhaps from a stranger's repository, and not yet run by a person."""
    return not row["tested"] and not row["enabled"] and imported.is_imported(ctx.db, row["id"])


def lacks_rights(ctx: Context, row: Row, path: str, definition: Definition) -> str | None:
    """Why the owner of this automation or run may not run it now."""
    if (user := users.get(ctx.db, row["owner"]))["disabled_at"]:
        return f"Its owner, {user['name']}, is disabled."
    try:
        bounds.require_kept(ctx.for_owner(row), path, definition)
    except Invalid as error:
        return f"Its owner may not run it. {error.message}."
    return None


def forbidden(ctx: Context, automation: Row) -> str | None:
    """The same, for its present revision. One that is unreadable fails for that reason."""
    try:
        return lacks_rights(ctx, automation, automation["workspace_path"], stored.definition_of(automation))
    except Unreadable:
        return None


def require_trusted(ctx: Context, row: Row) -> None:
    if ctx.actor.is_agent and row["held"]:
        raise Refused(f"{row['name']!r} comes from {row['source']}, which the person has not trusted as it is now.")


def require_free_to_start(ctx: Context, row: Row, *, to_enable: bool = False) -> None:
    if not row["held"] and (why := forbidden(ctx, row)):
        raise Refused(why)
    require_trusted(ctx, row)
    if ctx.actor.lacks_consent and row["paused_by"] == "consent":
        raise Refused(f"{row['name']!r} waits for a person to run `rota enable {shlex.quote(row['name'])}`.")
    if ctx.actor.lacks_consent and not row["enabled"] and (to_enable or is_unvouched(ctx, row)):
        from rota.core.consent import needs_consent

        if needs_consent(stored.definition_of(row)):
            raise Refused(f"Only a person can enable {row['name']!r}, with `rota enable`: it does more than read.")


def pause(ctx: Context, row: Row) -> Automation:
    with ctx.db.transaction():
        if occurrences.listens(row) and (row["enabled"] or row["listens"] or row["follows"]):
            hold(ctx, row["id"], "user")  # also after a pause by Rota, during which events are still taken
        automations.update(ctx.db, row["id"], alarm_at=None)  # a pause by Rota leaves the alarm set; this one is meant
        _stay_off(ctx, row["id"])
    return showing.current(ctx, row["id"])


def _stay_off(ctx: Context, id: str) -> None:
    """Paused during its test, it stays paused."""
    for run in runs.unfinished(ctx.db, id):
        if run["enables"]:
            runs.amend(ctx.db, run["id"], enables=False)


def pass_test(ctx: Context, automation: Row, run: Row) -> None:
    """A manual run of its present behaviour has completed."""
    digests = orjson.loads(run["library"])
    if digests and shelves.changed(shelves.shelf_of(ctx.for_owner(run), run["workspace"]), digests):
        return
    if not automation["tested"]:
        automations.change(
            ctx.db, automation["id"], "tested", ctx.stamp(), tested=True, library=run["library"] if digests else None
        )
    if run["enables"] and automation["terminated"] != "once":
        switch_on(ctx, automation)


def check_library(ctx: Context, row: Row) -> bool:
    """Voids the test if an item that it was tested with has changed. True if it did."""
    if not ctx.local.login.is_known:  # just after a start, the tools of PI_TOOLS_DIRS would seem to be gone
        return False
    change = row["library"] and shelves.changed(
        shelves.shelf_of(ctx.for_owner(row), row["workspace"]), orjson.loads(row["library"])
    )
    if change:
        with ctx.db.transaction():
            automations.change(ctx.db, row["id"], "untested", ctx.stamp(), tested=False, library=None)
            if row["enabled"] and row["needs_test"]:
                hold(ctx, row["id"], "library")
                way_out = f"`rota enable {shlex.quote(row['name'])} --test` tests it again, and enables it."
                telling.tell(ctx, row, "paused", f"{row['name']} is paused", f"{change} {way_out}")
    return bool(change)


async def check_libraries(ctx: Context) -> None:
    """The disk is looked at in a thread: after a start, or a pull, a whole library has to be parsed."""
    reading = Reading(ctx.library)
    shelf_of = cache(lambda owner, workspace: shelves.shelf_of(ctx.of(owner), workspace, reading, eager=True))
    tested = [
        (shelf_of(owner, workspace), workspace, library)
        async for owner, workspace, library in paced(automations.tested_libraries(ctx.db))
    ]

    def outdated() -> list[tuple[str, str]]:
        return [(place, library) for shelf, place, library in tested if shelves.changed(shelf, orjson.loads(library))]

    async for workspace, library in paced(await asyncio.to_thread(outdated) if tested else ()):
        for row in automations.tested_with(ctx.db, workspace, library):
            check_library(ctx, row)


def switch_on(ctx: Context, row: Row) -> None:
    if not row["enabled"]:
        started = 0 if row["terminated"] else row["runs_started"]
        most = stored.definition_of(row).max_runs
        fresh = {
            "paused_by": None,
            "keeps_events": False,
            "terminated": None,
            "error": None,
            "runs_started": 0 if most and started >= most else started,
        }
        automations.change(
            ctx.db, row["id"], "enabled", ctx.stamp(), enabled=True, failures=0, failure_notice=None, **fresh
        )
        alarms.wind(ctx, row)
        planning.plan(ctx, row)


def _switch_off(ctx: Context, id: str, what: str, keeps_events: bool = False, **columns: object) -> None:
    off = {"enabled": False, "next_run_at": None, "keeps_events": keeps_events}
    automations.change(ctx.db, id, what, ctx.stamp(), **off, **columns)


def hold(ctx: Context, id: str, by: str, **columns: object) -> None:
    """Pauses it. A one-shot that is queued stays so, and runs when the automation is enabled again."""
    row = automations.get(ctx.db, id)
    keeps_events = occurrences.listens(row) and by not in ("user", "rights")
    if row["paused_by"] == "consent":  # only a person's yes ends that
        by = "consent"
    _switch_off(ctx, id, "paused", keeps_events, paused_by=by, **columns)
    _stay_off(ctx, id)
    drop_queued(ctx, id, Reason.PAUSED, lambda trigger: trigger == "schedule")


def delete(ctx: Context, id: str) -> None:
    _switch_off(ctx, id, "deleted", deleted_at=ctx.stamp(), alarm_at=None, library=None)
    drop_queued(ctx, id, Reason.DELETED, lambda trigger: True)


def terminate(ctx: Context, id: str, why: str) -> None:
    _switch_off(ctx, id, "terminated", terminated=why, alarm_at=None)
    drop_queued(ctx, id, Reason.PAUSED, lambda trigger: trigger == "schedule")


def drop_queued(ctx: Context, id: str, reason: Reason, which: Callable[[str], bool]) -> None:
    for run in runs.unfinished(ctx.db, id):
        if run["status"] == Status.QUEUED and which(run["trigger"]):
            status = Status.CANCELLED if run["trigger"] == "manual" else Status.SKIPPED
            runs.finish(
                ctx.db,
                run["id"],
                Result(status, reason, f"It never started: the automation was {reason}."),
                ctx.stamp(),
            )
