"""Tool calls that are no part of a run. They take no slot and have no record, so they are kept track of here."""

import asyncio
from collections.abc import Awaitable, Callable

from rota.core import limits
from rota.core.states import Reason
from rota.core.views import ToolOutcome
from rota.runners.job import ask_to_stop
from rota.service import access, bounds, workspaces
from rota.service.context import Context


async def tracked(
    ctx: Context, workspace: str, stop: asyncio.Future[Reason], call: Callable[[], Awaitable[ToolOutcome]]
) -> ToolOutcome:
    theirs = ctx.calls.setdefault(ctx.actor.user, {})
    if access.is_confined(ctx) and len(theirs) >= limits.TOOL_CALLS_A_MEMBER:
        text = f"You have {limits.TOOL_CALLS_A_MEMBER} tool calls under way, which is the limit. Wait for one to end."
        return {"text": text, "failed": True, "details": None}
    theirs[stop] = workspaces.find(ctx, workspace)["path"]
    try:
        return await call()
    finally:
        del theirs[stop]


def end_forbidden(ctx: Context) -> None:
    """The actor's, in folders that are no longer theirs to use."""
    for stop, path in ctx.calls.get(ctx.actor.user, {}).items():
        if not bounds.reaches(ctx, path):
            ask_to_stop(stop, Reason.USER)
