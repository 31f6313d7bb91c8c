"""Routes that call a library tool with no run: for `rota tool run`, the dashboard and an open Pi."""

import asyncio
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fastapi import Request
from fastapi.responses import StreamingResponse
from pydantic import Field

from rota.api.agents import Folder
from rota.api.routing import USERS, Routes, context_of, read_body
from rota.api.streaming import json_lines
from rota.core import values
from rota.core.agent_views import AgentLibrary
from rota.core.items import Tool
from rota.core.states import Reason
from rota.core.views import ItemKind
from rota.runners.job import ask_to_stop
from rota.service import access, browsing, lone_calls, toolbox, workspaces
from rota.service.context import Context

route = Routes()


class Call(values.Keys):
    workspace: values.Short
    folder: values.FilePath = Field(".", description="Where in the workspace it runs.")
    input: dict[str, Any] = {}


class AgentCall(values.Keys):
    cwd: Folder
    name: values.Short
    input: dict[str, Any] = {}


async def _answer(
    ctx: Context, name: str, workspace: str, folder: str, arguments: Mapping[str, Any]
) -> StreamingResponse:
    item, cwd = await toolbox.prepare(ctx, name, workspace, folder, arguments)
    stop: asyncio.Future[Reason] = asyncio.get_running_loop().create_future()
    return json_lines(
        lambda progress: lone_calls.tracked(
            ctx, workspace, stop, partial(toolbox.call_now, ctx, item, cwd, arguments, stop, progress)
        ),
        partial(ask_to_stop, stop, Reason.USER),
    )


@route("POST", "/library/tool/{name}/call", USERS, takes=Call)
async def call_tool(request: Request, name: str) -> StreamingResponse:
    """JSON lines: any number of `{"progress": TEXT}`, then `{"text", "failed", "details"}`. Hanging up stops it."""
    call = await read_body(request, Call)
    return await _answer(context_of(request), unquote(name), call.workspace, call.folder, call.input)


@route("POST", "/agent/tool", USERS, takes=AgentCall)
async def call_tool_for_pi(request: Request) -> StreamingResponse:
    """The same, in the project around `cwd`."""
    ctx, call = context_of(request), await read_body(request, AgentCall)
    cwd = os.path.realpath(call.cwd)
    workspace = workspaces.register(ctx, workspaces.project_of(ctx, cwd))
    folder = os.path.relpath(cwd, workspace["path"]) if Path(cwd).is_relative_to(workspace["path"]) else "."
    return await _answer(ctx, call.name, workspace["id"], folder, call.input)


@route("GET", "/agent/library", USERS)
async def library_for_pi(request: Request, cwd: Folder) -> AgentLibrary:
    """The tools and skills that an open Pi gets in that folder."""
    ctx = context_of(request)
    kinds: tuple[ItemKind, ...] = ("tool", "skill")
    shelf = await browsing.read_shelf(ctx, workspaces.id_around(ctx, cwd), *kinds)
    items = [item for kind in kinds for name in shelf.named(kind) if (item := shelf.winner(kind, name)) and item.front]
    is_outside = not access.is_confined(ctx)  # so Pi would run a Member's scripts with this account's rights
    return {
        "tools": [item.front.declaration() for item in items if isinstance(item.front, Tool)],
        "skills": [item.folder for item in items if item.kind == "skill" and not (item.confined and is_outside)],
    }
