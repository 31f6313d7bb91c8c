"""What people do with runs: start, list, wait for and cancel them."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import orjson

from rota.core import limits
from rota.core.errors import Conflict, Invalid, NotFound, Refused
from rota.core.inputs import read_inputs
from rota.core.result import Result
from rota.core.states import Reason, Status
from rota.core.views import Count, Page, Run
from rota.service import access, gate, lifecycle, projects, shelves, stored
from rota.service.batches import sweep
from rota.service.context import Context
from rota.service.stored import Ref
from rota.store import automations, events, history, runs, shares
from rota.store.aside import aside
from rota.store.database import Row

_SHORTEST_PREFIX = 4


def find(ctx: Context, id: str) -> Row:
    """By its id, or the start of it."""
    ids = history.ids_starting(ctx.db, id.lower(), access.whose(ctx)) if len(id) >= _SHORTEST_PREFIX else []
    if not ids and automations.called(ctx.db, id, access.whose(ctx)):
        raise NotFound(f"{id!r} is an automation, and this needs a run's id. `rota runs {shlex.quote(id)}` lists them.")
    if not ids:
        raise NotFound(f"There is no run {id!r}. `rota runs` lists them.")
    if len(ids) > 1:
        raise Conflict(f"{id!r} is the start of several runs' ids: {', '.join(ids)}")
    return runs.get(ctx.db, ids[0])


def start(
    ctx: Context, ref: Ref, *, enable: bool, inputs: Mapping[str, Any] = {}, event: Mapping[str, Any] = {}
) -> Run:
    """Queues a manual run. With `enable` it is a test that, if it completes, enables the automation."""
    automation = _startable(ctx, ref, to_enable=enable)
    owner = ctx.for_owner(automation)
    declared = shelves.inputs_of(owner, stored.definition_of(automation))
    if owner.vault.redactor.without_secrets([inputs, event]) != [inputs, event]:
        raise Invalid(
            "An input holds a stored secret, and inputs are kept in history. Name the secret in `secrets` instead."
        )
    data = {"inputs": orjson.dumps(read_inputs(declared, inputs)).decode(), "event": orjson.dumps(event).decode()}
    return _queue(ctx, automation, enables=enable, **data)


def retry(ctx: Context, id: str) -> Run:
    """A new run of the automation as it is now, with the old one's inputs, which reuses the steps that passed."""
    old = find(ctx, id)
    if not old["finished_at"] or old["status"] == Status.COMPLETED:
        raise Refused(f"Run {old['id']} is {old['status']}. Only one that went wrong, or was stopped, can be retried.")
    automation = _startable(ctx, Ref(old["automation"]))
    if stored.definition_of(automation).worktree:
        raise Refused("Its steps worked in a worktree that is closed, so none can be reused. `rota run` starts afresh.")
    if runs.of_occurrence(ctx.db, old["automation"], f"retry:{old['id']}"):
        raise Refused(f"Run {old['id']} was retried already. Retry the newer run, so that no finished step runs twice.")
    return _queue(
        ctx, automation, retry_of=old["id"], inputs=old["inputs"], event=old["event"], occurrence=f"retry:{old['id']}"
    )


def _startable(ctx: Context, ref: Ref, to_enable: bool = False) -> Row:
    automation = projects.find(ctx, ref)
    gate.require_free_to_start(ctx, automation, to_enable=to_enable)
    if not automation["held"]:
        return automation
    if not (filed := projects.filed_as(ctx, automation)):
        raise Refused(f"{automation['name']!r} comes from {automation['source']}, which is {automation['held']}.")
    if shares.overlapping(ctx.db, path := automation["workspace_path"]):  # it would get its owner's secrets and rights
        raise Refused(
            f"{automation['name']!r} comes from {automation['source']}, which is not trusted as it is now, "
            f"and other people can write there. `rota trust {shlex.quote(path)}` shows what would run."
        )
    with ctx.db.transaction():
        projects.adopt(ctx, automation, filed)  # a person asked, so it runs as its file has it now
    return stored.find(ctx, Ref(automation["id"]))


def _queue(ctx: Context, automation: Row, **columns: object) -> Run:
    if runs.count_unfinished(ctx.db, automation["id"]) >= limits.QUEUED_MANUAL_RUNS:
        raise Refused(
            f"{automation['name']!r} already has {limits.QUEUED_MANUAL_RUNS:,} runs waiting, which is the limit."
        )
    sponsor = ctx.actor.sponsor or automation["sponsor"]
    with ctx.db.transaction():
        run = runs.enqueue(ctx.db, automation, ctx.stamp(), ctx.actor.name, "manual", sponsor=sponsor, **columns)
    assert run
    return _view(ctx, run)


def _view(ctx: Context, run: Row) -> Run:
    view = history.one(ctx.db, run["id"])
    redactor = ctx.for_owner(run).vault.redactor
    view["inputs"], view["event"] = (redactor.scrub_data(orjson.loads(run[key] or "{}")) for key in ("inputs", "event"))
    access.name_owners(ctx, [view])
    return view


async def show(ctx: Context, id: str, wait: float) -> Run:
    """Waits up to `wait` seconds for it to finish, or to need a person."""
    id = find(ctx, id)["id"]
    await ctx.bells.until(id, lambda: is_at_rest(ctx, id), wait)
    return _view(ctx, find(ctx, id))


def is_at_rest(ctx: Context, id: str) -> bool:
    run = find(ctx, id)
    return run["finished_at"] is not None or (run["status"] == Status.WAITING and not run["resumable"])


async def page(ctx: Context, automation: Ref | None, only: history.Filter, cursor: int | None, limit: int) -> Page[Run]:
    if automation:
        only = replace(only, automation=stored.find(ctx, automation, deleted_too=True)["id"])
    read = partial(history.page, only=only, before=cursor, limit=limit)
    items, next = await aside(ctx.db, read) if only.search else read(ctx.db)
    access.name_owners(ctx, items)
    return {"items": items, "next": str(next) if next else None}


async def cancel(ctx: Context, id: str, wait: float) -> Run:
    """A finished run is left as it is."""
    run = find(ctx, id)
    stop(ctx, run)
    return await show(ctx, run["id"], wait)


def stop(ctx: Context, run: Row) -> None:
    with ctx.db.transaction():
        if run["status"] == Status.QUEUED:
            runs.finish(ctx.db, run["id"], Result(Status.CANCELLED, Reason.USER), ctx.stamp())
            if run["trigger"] == "once":
                lifecycle.use_up_trigger(ctx, run)
        elif run["status"] == Status.WAITING and not _has_tidying(ctx, run):
            lifecycle.end_waiting(ctx, run, Result(Status.CANCELLED, Reason.USER))
        elif run["status"] == Status.WAITING:
            # It goes on just long enough to stop properly: its clean-up steps run, and its worktree is closed.
            runs.amend(ctx.db, run["id"], stop_cause=Reason.USER, resumable=True)
            events.add(ctx.db, ctx.stamp(), "run", "decided", run["workspace"], run["automation"], run["id"])
        else:
            lifecycle.request_stop(ctx, run["id"], Reason.USER)


def stop_waiting(ctx: Context, automation: str) -> None:
    for run in runs.unfinished(ctx.db, automation):
        if run["status"] == Status.WAITING:
            stop(ctx, runs.get(ctx.db, run["id"]))


def _has_tidying(ctx: Context, run: Row) -> bool:
    try:
        definition = stored.definition_of_run(ctx, run)
        return definition.worktree or any(
            step.always for step in shelves.graph_of(ctx.for_owner(run), definition)[0].walk()
        )
    except Invalid:
        return False


def mark_seen(ctx: Context, id: str) -> Count:
    run = find(ctx, id)
    with ctx.db.transaction():
        return {"count": runs.mark_seen(ctx.db, ctx.stamp(), run)}


async def mark_all_seen(ctx: Context, workspace: str | None, user: str | None) -> Count:
    """Other people's only if they are asked for: that one person has looked does not mean that those have."""
    within = access.within(ctx, workspace, user) or ctx.actor.user
    return {"count": await sweep(ctx, partial(runs.mark_newest_seen, ctx.db, ctx.stamp(), within))}
