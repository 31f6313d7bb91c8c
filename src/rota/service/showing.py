"""Automations as people read them."""

import contextlib
from collections.abc import Collection, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any, cast

import orjson

from rota.core import limits
from rota.core.definition import DEFAULTS
from rota.core.errors import Invalid
from rota.core.inputs import Input
from rota.core.schedule import upcoming
from rota.core.steps import outline
from rota.core.times import iso
from rota.core.views import Automation, Page, Revision
from rota.library.items import Item
from rota.service import access, bounds, budgets, sandboxing, shelves, stored
from rota.service.context import Context
from rota.service.stored import Ref, Unreadable
from rota.store import automations, carried, history, totals
from rota.store.database import Database, Row
from rota.store.within import Within

_UPCOMING = 3
_RECENT = 20
_LONGEST_REMEMBERED = 1_000


def brief(row: Row) -> Automation:
    view: dict[str, Any] = DEFAULTS.copy()
    view.update(zip(automations.SHOWN, row, strict=False))
    try:
        view.update(stored.written_of(row))
    except Unreadable as error:
        view.update(name=row["name"], workspace=row["workspace"], error=error.message)
    for key in ("enabled", "tested", "needs_test"):
        view[key] = view[key] == 1
    view["deleted"] = row["deleted_at"] is not None
    view["last_run"] = view["last_run"] and orjson.loads(view["last_run"])
    return cast(Automation, view)


def detailed(ctx: Context, row: Row) -> Automation:
    view = brief(row)
    view["upcoming"] = []
    try:
        view["upcoming"] = [iso(slot) for slot in slots_ahead(ctx, row, _UPCOMING)]
    except Unreadable as error:
        view["error"] = error.message
    view["recent"] = history.outcomes(ctx.db, row["id"], _RECENT)
    view["totals"] = totals.view(totals.summed(ctx.db, row["id"], totals.ALWAYS, totals.ALWAYS))
    return view


def current(ctx: Context, id: str) -> Automation:
    return _whole(ctx, automations.get(ctx.db, id))


def _whole(ctx: Context, row: Row) -> Automation:
    view = detailed(ctx, row)
    access.name_owners(ctx, [view])
    if view["error"]:
        return view
    ctx = ctx.for_owner(row)
    definition = stored.definition_of(row)
    spends, view["graph"], view["run_inputs"] = definition.has_agent, outline(definition.steps or []), view["inputs"]
    items: Collection[Item] = ()
    declared: Mapping[str, Input] | None = definition.inputs if definition.steps else None
    parts: list[Any] = [definition, *(definition.steps or ())]
    if any(part.uses or part.tool or part.tools or part.skills for part in parts):  # or expanding would add nothing
        with contextlib.suppress(Invalid):  # an item has gone; `why` says so
            graph, shelf = shelves.graph_of(ctx, definition)
            spends, items, declared = graph.has_agent, shelf.used.values(), graph.inputs
            if definition.uses and (inner := graph.steps[0].inner):  # with the ids that its runs' steps have
                view["graph"] = [
                    {
                        "id": f"uses.{step.id}",
                        "kind": step.kind,
                        "needs": [f"uses.{need}" for need in step.needs],
                        "when": step.when if isinstance(step.when, str) else None,
                        "for_each": step.for_each is not None,
                    }
                    for step in inner.steps
                ]
    if declared is not None:
        view["run_inputs"] = {name: spec.model_dump(exclude_defaults=True) for name, spec in declared.items()}
    if definition.kind != "reminder":
        with contextlib.suppress(Invalid):
            view["sandboxed"] = bool(sandboxing.sandbox_of(ctx, row["workspace_path"], items, definition))
    if definition.webhook and not ctx.actor.is_agent:
        view["webhook_url"] = f"{ctx.public_url}/api/v1/hooks/{row['webhook_key']}"
    if spends:
        view["memory"] = carried.memory(ctx.db, row["id"])
        view["spending"] = budgets.spending_of(ctx, row)
        view["forecast"] = budgets.forecast_of(ctx, row)
    return view


def slots_ahead(ctx: Context, row: Row, count: int, until: datetime | None = None) -> list[datetime]:
    """When it runs next or, if it is not enabled, when it would."""
    definition, schedule = stored.definition_of(row), stored.schedule_for(row)
    if row["terminated"] or row["deleted_at"]:
        return []
    if definition.max_runs:
        count = min(count, definition.max_runs - row["runs_started"])
    if not row["next_run_at"]:
        return upcoming(schedule, ctx.now(), count, until)
    first = datetime.fromisoformat(row["next_run_at"])
    return [] if until and first > until else [first, *upcoming(schedule, first, count - 1, until)]


def show(ctx: Context, row: Row) -> Automation:
    warm(ctx, row)
    return _whole(ctx, row)


def warm(ctx: Context, row: Row, count: int = 1, for_due_time: bool = False) -> None:
    """Who saves or opens an automation often runs it next."""
    if not row["deleted_at"]:
        with contextlib.suppress(Invalid):
            owner, path, definition = ctx.for_owner(row), row["workspace_path"], stored.definition_of(row)
            bounds.require_kept(owner, path, definition)
            sandbox = sandboxing.sandbox_of(owner, path, definition=definition)
            ctx.local.warm(definition, path, count, for_due_time, bool(sandbox))


def page(
    ctx: Context, within: Within, search: str | None, detail: bool, cursor: str | None, limit: int
) -> Page[Automation]:
    rows, owners = automations.page(ctx.db, within, search, cursor, limit + 1), access.owner_names(ctx)
    if detail:
        items = [detailed(ctx, automations.get(ctx.db, row["id"])) for row in rows[:limit]]
        access.name_owners(ctx, items)
    else:
        items = [_as_json(ctx.db, row, owners[row["owner"]] if owners else None) for row in rows[:limit]]
    return {"items": items, "next": rows[limit - 1]["id"] if len(rows) > limit else None}


def _as_json(db: Database, state: Row, owner: str | None) -> Automation:
    """Already encoded, for the API to send as it is. Most rows of a list are as they were the last time."""
    found = _remembered(db, state["id"], tuple(state), owner)  # a row is four times as slow to hash and compare
    return cast(Automation, found or _encode(automations.get(db, state["id"]), owner))


@lru_cache(maxsize=2 * limits.PAGE_ITEMS)
def _remembered(db: Database, id: str, state: tuple[object, ...], owner: str | None) -> orjson.Fragment | None:
    row = automations.get(db, id)
    return _encode(row, owner) if len(row["definition"]) < _LONGEST_REMEMBERED else None


def _encode(row: Row, owner: str | None) -> orjson.Fragment:
    view = {**brief(row), "owner": owner} if owner else brief(row)
    return orjson.Fragment(bytes(memoryview(orjson.dumps(view))))  # a copy, without orjson's spare room


def revisions(ctx: Context, ref: Ref, cursor: int | None, limit: int) -> Page[Revision]:
    automation = stored.find(ctx, ref, deleted_too=True)
    rows = automations.revisions(ctx.db, automation["id"], cursor or automation["revision"] + 1, limit)
    items: list[Revision] = []
    for row in rows:
        written: dict[str, Any] = {}
        with contextlib.suppress(Unreadable):
            written = stored.written_of(row)
        items.append(
            {"revision": row["number"], "created_at": row["created_at"], "actor": row["actor"], "definition": written}
        )
    return {"items": items, "next": str(rows[-1]["number"]) if rows and rows[-1]["number"] > 1 else None}
