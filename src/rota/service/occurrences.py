"""Events that start runs: a watched file, a webhook's delivery, another automation's outcome."""

from collections.abc import Mapping
from typing import Any

import orjson

from rota.core import limits
from rota.core.result import Result
from rota.core.states import BAD, Reason, Status
from rota.service import stored, telling
from rota.service.context import Context
from rota.service.stored import Unreadable
from rota.store import automations, runs
from rota.store.database import Row


def listens(automation: Row) -> bool:
    """While Rota has it paused its events are kept for later. While a person has, they are not wanted."""
    return bool(automation["enabled"] or automation["keeps_events"])


def room(ctx: Context, automation: Row) -> int:
    """How many more events its queue takes."""
    return max(limits.QUEUED_EVENTS - runs.count_unfinished(ctx.db, automation["id"]), 0)


def occurrence_of(trigger: str, key: str) -> str:
    return f"{trigger}:{key}"


def enqueue(
    ctx: Context, automation: Row, trigger: str, key: str, event: Mapping[str, Any], inputs: Mapping[str, Any] = {}
) -> Row | None:
    """Queues a run, in the caller's transaction. None if this `key` has had one."""
    # Some senders quote the token that they were given, and a stored secret is never kept in the clear.
    given, redactor = {"event": event, "inputs": inputs}, ctx.for_owner(automation).vault.redactor
    data = {name: orjson.dumps(redactor.without_secrets(value)).decode() for name, value in given.items()}
    occurrence = occurrence_of(trigger, key)
    return runs.enqueue(ctx.db, automation, ctx.stamp(), ctx.actor.name, trigger, occurrence=occurrence, **data)


def set_aside(ctx: Context, automation: Row, run: Row, cause: str, why: str) -> None:
    """The event stays in history, where a person can still run it. They are told once a day of each `cause`."""
    way_out = f"`rota retry {run['id']}` runs it."
    result = Result(Status.SKIPPED, Reason.OVERLAP, f"It did not start: {why}. {way_out}")
    runs.finish(ctx.db, run["id"], result, ctx.stamp())
    once = f"unqueued:{automation['id']}:{automation['revision']}:{cause}:{ctx.stamp()[:10]}"
    body = f"One did not start: {why}. {way_out} `rota runs --status skipped` lists any others."
    telling.tell(ctx, automation, "failure", f"{automation['name']} is skipping events", body, run=run["id"], once=once)


def after(ctx: Context, leader: Row, run: Row) -> None:
    """Queues the automations that follow this one. A slot that was skipped is no outcome."""
    how = "completed" if run["status"] == Status.COMPLETED else "failed" if run["status"] in BAD else "cancelled"
    earlier = orjson.loads(run["event"]).get("chain", []) if run["trigger"] == "after" else []
    about = {
        "automation": leader["name"],
        "run": run["id"],
        **{key: run[key] for key in ("status", "reason", "output", "error")},
    }
    event = {**about, "data": run["data"] and orjson.loads(run["data"]), "chain": [*earlier, leader["id"]]}
    for follower in filter(listens, automations.following(ctx.db, leader)):
        try:
            if stored.definition_of(follower).after_on not in (how, "any"):
                continue
        except Unreadable:
            continue
        # Saving refuses a loop, but a project's files can close one.
        loops, full = follower["id"] in event["chain"], not room(ctx, follower)
        if (queued := enqueue(ctx, follower, "after", run["id"], event)) and (loops or full):
            why = "its `after` leads back to itself" if loops else f"{limits.QUEUED_EVENTS:,} runs already wait"
            set_aside(ctx, follower, queued, "loop" if loops else "full", why)
