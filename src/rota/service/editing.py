"""Creating, changing and deleting automations. One that lives in a project's file is changed there too."""

import contextlib
from datetime import timedelta
from typing import Any

from rota.core import limits
from rota.core.definition import Definition, patched
from rota.core.errors import Conflict, Invalid, Refused
from rota.core.schedule import TRIGGERS, describe, schedule_of, upcoming
from rota.core.times import iso
from rota.core.values import plain_keys
from rota.core.views import Automation, Preview, Scope
from rota.service import bounds, gate, project_files, projects, revising, runs, showing, stored, workspaces
from rota.service.context import Context
from rota.service.stored import Ref, Unreadable
from rota.store import automations
from rota.store.database import Row


async def create(ctx: Context, body: dict[str, Any], scope: Scope = "workspace") -> Automation:
    """It belongs to the owner of its workspace, which by default is the actor's home."""
    definition = Definition.read(body, ctx.settings.timezone)
    if not definition.workspace:
        definition = definition.model_copy(update={"workspace": workspaces.home_id(ctx)})
    asker, ctx = ctx, ctx.for_owner(workspaces.find(ctx, definition.workspace))
    await revising.accept(ctx, definition, None)
    path = workspaces.path_of(ctx, definition.workspace)
    projects.sync(ctx, definition.workspace or "")
    with ctx.db.transaction():
        require_room(ctx, scope, definition.workspace)
        id = revising.insert(ctx, definition, scope=scope, made_by_agent=ctx.actor.is_agent, sponsor=ctx.actor.sponsor)
        _await_consent(ctx, id, definition)
        if scope == "project":
            source, digest = project_files.create(bounds.disk_at(ctx, path), path, definition)
            automations.update(ctx.db, id, source=source, trusted_digest=digest)
    return show(asker, Ref(id))


def require_room(ctx: Context, scope: Scope, workspace: str | None) -> None:
    if ctx.actor.is_agent:
        lately, present = automations.made_by_agents(
            ctx.db, ctx.actor.user, iso(ctx.now() - timedelta(minutes=1)), scope, workspace
        )
        if lately >= limits.AGENT_JOBS_A_MINUTE:
            raise Refused(f"Agents may create {limits.AGENT_JOBS_A_MINUTE} jobs a minute. Wait, or make fewer.")
        if present >= limits.AGENT_JOBS_A_SCOPE:
            raise Refused(
                f"Agents may keep {limits.AGENT_JOBS_A_SCOPE} jobs in a scope, and this one is full. Cancel some."
            )


def _await_consent(ctx: Context, id: str, definition: Definition) -> None:
    if ctx.actor.lacks_consent:
        from rota.core.consent import needs_consent

        if needs_consent(definition):
            gate.hold(ctx, id, "consent")


def show(ctx: Context, ref: Ref) -> Automation:
    row = projects.find(ctx, ref, deleted_too=ref.name.startswith("a_"))
    return showing.show(ctx, automations.get(ctx.db, row["id"]) if gate.check_library(ctx, row) else row)


def proposed(ctx: Context, row: Row, body: dict[str, Any], *, whole: bool) -> tuple[Definition | None, Definition]:
    """The definition now, if it is readable, and as the edit would leave it."""
    old: Definition | None = None
    with contextlib.suppress(Unreadable):
        stored.schedule_for(row)  # if its anchor is unreadable, saving the same keys must still mend it
        old = stored.definition_of(row)
    body = {"workspace": row["workspace"], **body} if whole else patched(stored.written_of(row), plain_keys(body))
    return old, Definition.read(body, old.timezone if old and old.timezone else ctx.settings.timezone)


async def edit(
    ctx: Context, ref: Ref, expected_revision: int | None, body: dict[str, Any], *, whole: bool
) -> Automation:
    """With `whole` the body replaces the definition; otherwise its keys change those stored."""
    row = projects.find(ctx, ref)
    _require_revision(row, expected_revision)
    old, new = proposed(ctx, row, body, whole=whole)
    if new != old:
        if workspaces.find(ctx, new.workspace)["owner"] != row["owner"]:
            raise Invalid.field("workspace", "is another person's, and an automation stays with its owner")
        await revising.accept(ctx.for_owner(row), new, old)
        row = projects.find(ctx, Ref(row["id"]))  # again: checking the model gave other requests a turn
        _require_revision(row, expected_revision)
        filed = projects.filed_as(ctx, row)
        if row["held"]:
            raise Refused(
                f"{row['name']!r} comes from {row['source']}, which is not as it was trusted. Run `rota trust` first."
            )
        if filed and new.workspace != row["workspace"]:
            raise Invalid.field("workspace", f"it lives in {filed.source}; move that file instead")
        with ctx.db.transaction():
            revising.require_free_name(ctx, new, row["id"])
            revising.revise(ctx, row, old, new)
            _await_consent(ctx, row["id"], new)
            if ctx.actor.sponsor and ctx.actor.sponsor != row["id"]:
                automations.update(ctx.db, row["id"], sponsor=ctx.actor.sponsor)
            if filed:
                disk = bounds.disk_at(ctx, row["workspace_path"])
                digest = project_files.change(disk, row["workspace_path"], filed, filed.definition, new)
                automations.update(ctx.db, row["id"], trusted_digest=digest)
    return show(ctx, Ref(row["id"]))


def delete(ctx: Context, ref: Ref) -> Automation:
    """History stays, and a run that is under way finishes. One that waits for an approval is cancelled."""
    row = projects.find(ctx, ref)
    filed = projects.filed_as(ctx, row)
    with ctx.db.transaction():
        gate.delete(ctx, row["id"])
        runs.stop_waiting(ctx, row["id"])
        if filed:
            project_files.remove(bounds.disk_at(ctx, row["workspace_path"]), row["workspace_path"], filed)
    return showing.current(ctx, row["id"])


def preview(ctx: Context, body: dict[str, Any], count: int) -> Preview:
    """The schedule that these timing keys would give."""
    timing = {key: value for key, value in plain_keys(body).items() if key in (*TRIGGERS, "timezone", "after_on")}
    definition = Definition.read({"name": "preview", "notify": "preview", **timing}, ctx.settings.timezone)
    now = ctx.now()
    revising.require_future(definition, now)
    schedule = schedule_of(vars(definition), now)
    return {
        "schedule": describe(vars(definition), now),
        "upcoming": [iso(slot) for slot in upcoming(schedule, now, count)],
    }


def _require_revision(row: Row, expected: int | None) -> None:
    if expected is None:
        raise Conflict(f"An edit needs `expected_revision`. {row['name']!r} is at revision {row['revision']}.")
    if expected != row["revision"]:
        raise Conflict(
            f"{row['name']!r} has changed: it is at revision {row['revision']}, not {expected}. Look again first."
        )
