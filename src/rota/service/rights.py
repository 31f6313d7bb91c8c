"""What becomes of a person's automations and runs when their rights shrink. Each joins the caller's transaction."""

import contextlib
import shlex
from collections.abc import Callable, Iterator
from functools import partial

from rota.core.errors import Invalid
from rota.core.states import EXECUTING, Status
from rota.service import access, gate, lone_calls, occurrences, sandboxing, stored, telling, workspaces
from rota.service import runs as run_service
from rota.service.context import Context
from rota.store import automations, deliveries, runs
from rota.store.database import Row
from rota.store.deliveries import Address


def suspend(ctx: Context, user: int) -> int:
    """For a disabled person. Returns how many automations it paused. They stay paused until each is enabled again."""
    with ctx.db.transaction():
        for name in ctx.vaults.of(user).entries("destination"):
            deliveries.abandon(ctx.db, Address(user, name), "Its owner was disabled.")
        return sum(_halt(ctx.of(user), row) for row in automations.of_owner(ctx.db, user))


def demote(ctx: Context, user: int) -> int:
    """After a change of role. What a new Member has under way began outside a sandbox, so it is cancelled."""
    if not access.is_confined(ctx.of(user)):
        return 0
    with ctx.db.transaction():
        for row in automations.of_owner(ctx.db, user):
            _cancel(ctx.of(user), row, lambda run: run["status"] in EXECUTING)
        return narrow(ctx, user)


def narrow(ctx: Context, user: int) -> int:
    """Pauses and cancels what they may no longer run, and tells them."""
    ctx, paused = ctx.of(user), 0
    ctx.projects.clear()  # they were read with the old rights
    lone_calls.end_forbidden(ctx)
    with ctx.db.transaction():
        for row in automations.of_owner(ctx.db, user):
            if not (why := gate.forbidden(ctx, row)):
                _cancel(ctx, row, partial(_is_forbidden, ctx))
            elif _halt(ctx, row):
                telling.tell(ctx, row, "paused", f"{row['name']} is paused", why)
                paused += 1
    return paused


@contextlib.contextmanager
def holding_what_leaves_the_sandbox(ctx: Context, folder: str) -> Iterator[None]:
    """Around a change after which no Member may write there. What they wrote would then run with full rights."""
    sandboxed = [row for row in automations.reaching(ctx.db, folder) if _is_sandboxed(ctx, row)]
    yield
    hold_unless_sandboxed(ctx, sandboxed, folder)


def hold_unless_sandboxed(ctx: Context, rows: list[Row], folder: str) -> None:
    """They reach a folder in which a Member could write until now."""
    for row in rows:
        if _is_sandboxed(ctx, row) or (row := automations.get(ctx.db, row["id"]))["kind"] == "reminder":
            continue
        if occurrences.listens(row):
            gate.hold(ctx, row["id"], "unshared")
            why = (
                f"It would now run outside the sandbox, on what a Member could change in {folder}. Look that over, "
                f"and then run `rota enable {shlex.quote(row['name'])}`."
            )
            telling.tell(ctx, row, "paused", f"{row['name']} is paused", why)
        _cancel(ctx.for_owner(row), row, lambda run: run["status"] != Status.QUEUED or run["trigger"] == "manual")


def _is_sandboxed(ctx: Context, row: Row) -> bool:
    """For its folders or its own wish. A Member's library items are no concern here."""
    try:
        return bool(sandboxing.sandbox_of(ctx.of(row["owner"]), row["workspace_path"], (), stored.definition_of(row)))
    except stored.Unreadable:
        return False
    except Invalid:  # it is due one, and cannot run inside
        return True


def _is_forbidden(ctx: Context, run: Row) -> bool:
    """A run keeps the revision that it began with, whatever its automation says now."""
    try:
        definition = stored.definition_of_run(ctx, run)
    except stored.Unreadable:
        return True
    return bool(gate.lacks_rights(ctx, run, workspaces.find(ctx, run["workspace"])["path"], definition))


def _halt(ctx: Context, automation: Row) -> bool:
    if was_on := occurrences.listens(automation):
        gate.hold(ctx, automation["id"], "rights", alarm_at=None)
    _cancel(ctx, automation, lambda run: True)
    return was_on


def _cancel(ctx: Context, automation: Row, which: Callable[[Row], bool]) -> None:
    for brief in runs.unfinished(ctx.db, automation["id"]):
        if which(run := runs.get(ctx.db, brief["id"])):
            run_service.stop(ctx, run)
