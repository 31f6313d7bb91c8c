"""Automations that Rota makes when they are needed, so that work done by hand has a history and budgets too."""

import asyncio
from collections.abc import Collection, Mapping
from typing import Any, cast

from rota.core.definition import DEFAULTS
from rota.core.errors import Conflict
from rota.core.inputs import read_inputs
from rota.core.items import Routine
from rota.core.views import Run
from rota.service import browsing, editing, runs, stored
from rota.service.access import require_person
from rota.service.context import Context
from rota.service.stored import Ref
from rota.store import automations
from rota.store.database import Row

SPENDING_KEYS = ("model", "thinking", "budget", "timeout")
_one_at_a_time = asyncio.Lock()


async def automation(
    ctx: Context, row: Row | None, keys: Mapping[str, Any], model: str | None, kept: Collection[str]
) -> str:
    """Makes it, or brings it up to date. Of the other keys that a person has set on it, those in `kept` stay."""
    keys = {**keys, **({"model": model} if model else {})}
    if not row:
        return (await editing.create(ctx, dict(keys)))["id"]
    own = {key: value for key, value in stored.written_of(row).items() if key in kept}
    return (await editing.edit(ctx, Ref(row["id"]), row["revision"], {**own, **keys}, whole=True))["id"]


async def run_task(ctx: Context, name: str, workspace: str, inputs: Mapping[str, Any], model: str | None) -> Run:
    require_person(ctx, "run a task by hand")
    item = (await browsing.read_shelf(ctx, workspace)).find(name, "task", "workflow")
    routine, called = cast(Routine, item.front), f"task:{item.name}"
    async with _one_at_a_time:
        if not (row := automations.in_workspace(ctx.db, workspace, called)):
            read_inputs(routine.inputs, inputs)  # a slip leaves no automation behind
        elif stored.written_of(row).get("uses") != item.name or row["source"] or row["paused_by"] == "consent":
            raise Conflict(f"An automation {called!r} is here already, which this did not make. Rename or remove it.")
        about = f"Runs the {item.kind} {item.name} by hand."
        keys = {"name": called, "description": about, "workspace": workspace, "uses": item.name, "tier": routine.tier}
        id = await automation(ctx, row, keys, model, kept=DEFAULTS)
    return runs.start(ctx, Ref(id), enable=False, inputs=inputs)
