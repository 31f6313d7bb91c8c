"""Routes for other daemons: registering them, and the one route that forwards every other to them."""

import asyncio
from typing import Annotated
from urllib.parse import quote, unquote

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from rota.api.routing import ADMINS, USERS, Routes, context_of, read_body
from rota.core import limits, values
from rota.core.errors import Refused
from rota.core.machines import API, VIA, Machine, MachineStatus
from rota.core.views import Page
from rota.request_body import read_content
from rota.service import machines
from rota.service.context import Context

route = Routes()
_PASSED_ON = ("content-type", "last-event-id")
# The answer comes from elsewhere, and is served from this daemon's origin.
_GUARDS = {"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox", "Cache-Control": "no-store"}


class NewMachine(values.Keys):
    name: str
    url: Annotated[str, Field(max_length=limits.PATH_CHARS)]
    token: str
    ca: Annotated[str, Field(max_length=limits.CA_CHARS)] | None = Field(None, description="A private CA, in PEM form.")
    allow_http: bool = Field(False, description="Send the token in the clear, to an address that is not loopback.")


class MachineToken(values.Keys):
    token: str
    shared: bool = Field(False, description="Replace the one that all admins use, instead of setting the caller's own.")


def _context(request: Request) -> Context:
    if VIA in request.headers:
        raise Refused("Machines are not reached through one another. Register that one on the gateway.")
    return context_of(request)


@route("GET", "/machines", USERS)
async def list_machines(request: Request, check: bool = False) -> Page[MachineStatus] | Page[Machine]:
    """Those that the caller can reach. With `check`, each is asked how it is."""
    ctx = _context(request)
    if check:
        return {"items": await machines.statuses(ctx), "next": None}
    return {"items": machines.listed(ctx), "next": None}


@route("POST", "/machines", ADMINS, 201, takes=NewMachine)
async def add_machine(request: Request) -> MachineStatus:
    body = await read_body(request, NewMachine)
    return await machines.add(_context(request), body.name, body.url, body.token, body.ca, body.allow_http)


@route("GET", "/machines/{name}", USERS)
async def show_machine(request: Request, name: str) -> MachineStatus:
    return await machines.status(_context(request), name)


@route("DELETE", "/machines/{name}", ADMINS)
async def remove_machine(request: Request, name: str) -> Machine:
    """Nothing changes on the machine itself."""
    return await machines.remove(_context(request), name)


@route("PUT", "/machines/{name}/token", USERS, takes=MachineToken)
async def set_machine_token(request: Request, name: str) -> MachineStatus:
    body = await read_body(request, MachineToken)
    return await machines.set_token(_context(request), name, body.token, body.shared)


@route("DELETE", "/machines/{name}/token", USERS)
async def forget_machine_token(request: Request, name: str) -> Machine:
    """The caller's own."""
    return machines.forget_token(_context(request), name)


def _forward_route(method: str) -> None:
    async def forward(request: Request, name: str, path: str) -> Response:
        """Any route of that machine's API. A 502 is the gateway's own, and says what is wrong with the machine."""
        ctx, body = _context(request), await read_content(request)
        hang_up = asyncio.ensure_future(request.receive())  # after the body, nothing else can come
        asked = machines.Asked(
            method,
            "/".join(quote(unquote(part), safe="") for part in path.split("/")),
            quote(request.scope["query_string"], safe="=&%+"),
            {key: value for key in _PASSED_ON if (value := request.headers.get(key)) and value.isascii()},
            body,
            waits=request.query_params.get("wait", "0") not in ("0", "0.0"),
            has_left=lambda: hang_up.done() and not hang_up.cancelled(),
        )
        try:
            answer = await machines.forward(ctx, name, asked)
        finally:
            hang_up.cancel()
        if isinstance(answer.body, bytes):
            return Response(answer.body, answer.status, _GUARDS, answer.media_type)
        return StreamingResponse(answer.body, answer.status, _GUARDS, answer.media_type)

    forward.__name__ = f"forward_{method.lower()}"
    route(method, f"/machines/{{name}}{API}/{{path:path}}", USERS)(forward)


for _method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
    _forward_route(_method)
