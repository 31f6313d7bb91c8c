"""Routes for agents' clients: the `schedule` tool, and the notices that an open Pi shows."""

from functools import partial
from typing import Annotated, Any

from fastapi import Query, Request
from fastapi.responses import StreamingResponse
from pydantic import Field

from rota.api.routing import NO_ROW, USERS, FullPath, Routes, Wait, context_of, read_body
from rota.api.streaming import json_lines
from rota.core import values
from rota.core.views import Unshown
from rota.service import inbox, schedule_tool, workspaces

route = Routes()
Folder = Annotated[FullPath, Field(description="The agent's working folder.")]


class ToolCall(values.Keys):
    cwd: Folder
    arguments: dict[str, Any]
    can_ask: bool = Field(False, description="A person is there to answer a `confirm`.")
    consent: values.Short | None = Field(None, description="The `digest` of the `confirm` that they said yes to.")


class Shown(values.Keys):
    cwd: Folder
    after: Annotated[int, Field(ge=0, lt=NO_ROW)] = 0
    cursor: Annotated[int, Field(ge=0, lt=NO_ROW)]


@route("POST", "/agent/schedule", USERS, takes=ToolCall)
async def call_schedule_tool(request: Request) -> StreamingResponse:
    """JSON lines: any number of `{"progress": TEXT}`, then `{"text", "failed", "details", "confirm"}`."""
    ctx, call = context_of(request), await read_body(request, ToolCall)
    caller = schedule_tool.Caller(workspaces.project_of(ctx, call.cwd), call.can_ask, call.consent)
    # A caller that leaves stops the waiting, and not the run.
    return json_lines(partial(schedule_tool.call, ctx, caller, call.arguments))


@route("GET", "/agent/notices", USERS)
async def notices_for_pi(
    request: Request, cwd: Folder, after: Annotated[int | None, Query(ge=0, lt=NO_ROW)] = None, wait: Wait = 0
) -> Unshown:
    """The project's and the global ones: after a `cursor` or, with no `after`, those that nobody has seen."""
    return await inbox.for_pi(context_of(request), cwd, after, wait)


@route("POST", "/agent/notices/shown", USERS, takes=Shown)
async def mark_shown(request: Request) -> dict[str, int]:
    """What lies past `after`, up to `cursor`, has been shown, and is left out of the next digest."""
    body = await read_body(request, Shown)
    await inbox.mark_shown(context_of(request), body.cwd, body.after, body.cursor)
    return {"cursor": body.cursor}
