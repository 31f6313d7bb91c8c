"""Storing a definition as a revision, and what the gate makes of the change."""

import shlex
from datetime import datetime
from pathlib import Path
from secrets import token_urlsafe

import orjson

from rota.core.definition import Definition
from rota.core.errors import Conflict, Invalid
from rota.core.graph import Graph
from rota.core.schedule import TRIGGERS, Once, describe, schedule_of
from rota.core.states import Reason
from rota.core.times import distance_words, iso
from rota.runners.job import StepFailure
from rota.runners.worktree import base_of
from rota.service import alarms, bounds, gate, placing, planning, sandboxing, secrets, shelves, workspaces
from rota.service.context import Context
from rota.store import automations, carried, events, runs
from rota.store.database import Row, new_id


def insert(ctx: Context, definition: Definition, *, switch_on: bool = True, **columns: object) -> str:
    """A new automation's id. It starts enabled only if it needs no test, and `switch_on` allows that."""
    id, now = new_id("a_"), ctx.stamp()
    with ctx.db.transaction():
        require_free_name(ctx, definition, id)
        place = {"owner": ctx.actor.user, "workspace": definition.workspace, "name": definition.name}
        automations.insert(ctx.db, {"id": id, **place, "revision": 1, "anchor": now, "created_at": now, **columns})
        _add_revision(ctx, id, 1, definition, now)
        events.add(ctx.db, now, "automation", "created", definition.workspace, id)
        if switch_on and not definition.needs_test and not _is_past(definition, ctx.now()):
            gate.switch_on(ctx, automations.get(ctx.db, id))
    return id


def _is_past(definition: Definition, now: datetime) -> bool:
    """A one-shot in an old repository has had its day."""
    schedule = schedule_of(vars(definition), now)
    return isinstance(schedule, Once) and schedule.at <= now


async def accept(ctx: Context, new: Definition, old: Definition | None) -> None:
    """The checks that need the world. Each applies only to what changed, so a model that has gone blocks no rename."""
    path = workspaces.path_of(ctx, new.workspace)
    bounds.require_kept(ctx, path, new)
    sandbox = sandboxing.sandbox_of(ctx, path, definition=new)
    if (not old or old.workspace != new.workspace) and (problem := workspaces.unusable(path)):
        raise Invalid.field("workspace", problem)
    if not old or old.once != new.once:
        require_future(new, ctx.now())
    if new.after and (not old or old.after != new.after):
        require_leader(ctx, new, old)
    if old and old.name.lower() != new.name.lower():
        _require_no_followers(ctx, old)
    if new.webhook_secret and new.webhook_secret not in ctx.vault.entries("secret"):
        raise Invalid.field("webhook_secret", secrets.missing(ctx, "secret", new.webhook_secret))
    secrets.require_stored(ctx, "secret", new.secrets)
    secrets.require_stored(ctx, "destination", new.deliver)
    if new.worktree and not (old and old.worktree and old.workspace == new.workspace):
        try:
            await base_of(ctx.local, Path(path), sandbox)
        except StepFailure as failure:
            raise Invalid.field("worktree", str(failure)) from None
    if not old or old.digest() != new.digest() or _trigger_of(old) != _trigger_of(new):
        await ctx.local.login.get()
        graph, shelf = shelves.graph_of(ctx, new)
        shelf.digests()
        sandboxing.sandbox_of(ctx, path, shelf.used.values(), new)
        _require_inputs_given(new, graph)
        if problem := placing.misfit(ctx, new, graph):
            raise Invalid.field("runs_on", problem)
        await require_models(ctx, new, old, graph, Path(path))


def _trigger_of(definition: Definition) -> str | None:
    return next((key for key in TRIGGERS if getattr(definition, key)), None)


def _require_inputs_given(definition: Definition, graph: Graph) -> None:
    trigger = _trigger_of(definition)
    needed = [name for name, spec in graph.inputs.items() if spec.is_required]
    if needed and trigger not in (None, "webhook"):
        key, way = ("inputs", "a default") if needed[0] in definition.inputs else ("with", "a value in `with`")
        raise Invalid.field(key, f"nothing gives {needed[0]!r} when `{trigger}` fires; give it {way}")


async def require_models(ctx: Context, new: Definition, old: Definition | None, graph: Graph, path: Path) -> None:
    def choice(definition: Definition) -> object:
        return definition.model, definition.thinking, definition.extensions, definition.mcp_servers

    if new.runs_on:  # a worker has models of its own
        return
    checked = [choice(old)] if old and old.has_agent else []
    for index, outer in enumerate(graph.steps):
        for step in Graph((outer,)).walk():
            if step.kind == "prompt" and choice(agent := new.model_copy(update=step.agent)) not in checked:
                checked.append(choice(agent))
                try:
                    await ctx.local.catalogue.check(agent, path)
                except Invalid as error:
                    at = f"steps.{index}." if new.steps and choice(agent) != choice(new) else ""
                    raise Invalid.of(
                        [{**problem, "field": at + problem["field"]} for problem in error.problems]
                    ) from None


def require_leader(ctx: Context, new: Definition, old: Definition | None) -> None:
    own, chain, name = {new.name.lower(), (old or new).name.lower()}, [new.name], new.after
    while name:
        leader = automations.in_workspace(ctx.db, new.workspace, name)
        chain.append(leader["name"] if leader else name)
        if chain[-1].lower() in own or chain[-1] in chain[:-1]:
            raise Invalid.field("after", f"makes a loop: {' runs after '.join(chain)}")
        if not leader and len(chain) == 2:
            raise Invalid.field("after", f"there is no automation {name!r} in this workspace")
        name = leader["follows"] if leader else None


def _require_no_followers(ctx: Context, old: Definition) -> None:
    row = automations.in_workspace(ctx.db, old.workspace, old.name)
    if row and (names := [each["name"] for each in automations.following(ctx.db, row) if each["follows"] != row["id"]]):
        raise Invalid.field("name", f"{', '.join(names[:20])} runs after it by this name; change that `after` first")


def require_future(definition: Definition, now: datetime) -> None:
    schedule = schedule_of(vars(definition), now)
    if isinstance(schedule, Once) and schedule.at <= now:
        raise Invalid.field("once", f"{iso(schedule.at)} is in the past ({distance_words(schedule.at, now)})")


def require_free_name(ctx: Context, definition: Definition, id: str) -> None:
    if (other := automations.in_workspace(ctx.db, definition.workspace, definition.name)) and other["id"] != id:
        message = (
            f"{other['name']!r} already exists in {other['workspace_path']}. "
            f"Change it with `rota edit {shlex.quote(other['name'])}`, or choose another name."
        )
        raise Conflict(message, [{"field": "name", "message": message}])


def _add_revision(ctx: Context, id: str, number: int, definition: Definition, anchor: str) -> None:
    automations.add_revision(
        ctx.db,
        {
            "automation": id,
            "number": number,
            "digest": definition.digest(),
            "kind": definition.kind,
            "lane": definition.lane,
            "needs_test": definition.needs_test,
            "schedule": describe(vars(definition), datetime.fromisoformat(anchor)),
            "actor": ctx.actor.name,
            "created_at": ctx.stamp(),
            "definition": orjson.dumps(definition.written()).decode(),
        },
    )
    listens = "watch" if definition.watch else "webhook" if definition.webhook else None
    automations.update(ctx.db, id, follows=definition.after, listens=listens)
    if definition.webhook and not automations.get(ctx.db, id)["webhook_key"]:
        automations.update(ctx.db, id, webhook_key=token_urlsafe(24))


def revise(ctx: Context, before: Row, old: Definition | None, new: Definition) -> None:
    id, now, number = before["id"], ctx.stamp(), before["revision"] + 1
    retimed = not old or any(getattr(old, key) != getattr(new, key) for key in TRIGGERS)
    anchor = now if retimed else before["anchor"]
    tested = before["tested"] and before["digest"] == new.digest()
    rearmed = retimed and before["terminated"] == "once"
    _add_revision(ctx, id, number, new, anchor)
    automations.change(
        ctx.db,
        id,
        "edited",
        now,
        name=new.name,
        workspace=new.workspace,
        revision=number,
        anchor=anchor,
        tested=tested,
        library=before["library"] if tested else None,
        error=None,
    )
    if before["digest"] != new.digest():  # what the old behaviour saw and cost says nothing of the new
        carried.keep_sighting(ctx.db, id, None)
        automations.update(ctx.db, id, run_cost_micros=None)
    if rearmed:
        automations.update(ctx.db, id, terminated=None, runs_started=0)
    if retimed:
        gate.drop_queued(ctx, id, Reason.EDITED, lambda trigger: trigger in ("schedule", "once"))
    after = automations.get(ctx.db, id)
    # A trigger's run that still waits its turn does what the automation says now. A person's does what they asked for.
    for run in runs.unfinished(ctx.db, id):
        if run["status"] == "queued" and run["trigger"] != "manual":
            runs.amend(
                ctx.db, run["id"], revision=number, lane=after["lane"], workspace=after["workspace"], held_until=None
            )
    if (before["enabled"] or before["alarm_at"]) and (
        not old or old.expect_success_within != new.expect_success_within
    ):
        alarms.wind(ctx, after)

    if rearmed and not new.needs_test and not _is_past(new, ctx.now()):
        gate.switch_on(ctx, after)
    elif not before["enabled"]:
        return
    elif new.needs_test and not tested:
        gate.hold(ctx, id, "edit")
    elif new.max_runs and after["runs_started"] >= new.max_runs:
        gate.terminate(ctx, id, "max_runs")
    elif retimed or (old and old.timezone != new.timezone):
        planning.plan(ctx, after)
