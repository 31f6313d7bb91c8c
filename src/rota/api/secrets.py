"""Routes for secrets and destinations. Their values go in, and never come out."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import Request
from pydantic import Field

from rota.api.routing import USERS, Routes, context_of, read_body
from rota.core import limits, values
from rota.core.views import Destination, Page, Secret
from rota.service import destinations, secrets

route = Routes()


class NewSecret(values.Keys):
    name: values.Variable
    value: str


class NewDestination(values.Keys):
    name: values.Name
    url: Annotated[str, Field(max_length=limits.SECRET_CHARS, description="An Apprise URL."), values.Text]


@route("GET", "/secrets", USERS)
async def list_secrets(request: Request) -> Page[Secret]:
    return secrets.listed(context_of(request))


@route("POST", "/secrets", USERS, takes=NewSecret)
async def set_secret(request: Request) -> Secret:
    """Replaces one of the same name."""
    body = await read_body(request, NewSecret)
    return secrets.put(context_of(request), body.name, body.value)


@route("DELETE", "/secrets/{name}", USERS)
async def remove_secret(request: Request, name: str) -> Secret:
    return secrets.remove(context_of(request), unquote(name))


@route("GET", "/destinations", USERS)
async def list_destinations(request: Request) -> Page[Destination]:
    return destinations.listed(context_of(request))


@route("POST", "/destinations", USERS, takes=NewDestination)
async def set_destination(request: Request) -> Destination:
    """Replaces one of the same name."""
    body = await read_body(request, NewDestination)
    return await destinations.put(context_of(request), body.name, body.url.strip())


@route("DELETE", "/destinations/{name}", USERS)
async def remove_destination(request: Request, name: str) -> Destination:
    return destinations.remove(context_of(request), unquote(name))


@route("POST", "/destinations/{name}/test", USERS)
async def try_destination(request: Request, name: str) -> Destination:
    """Sends a trial message now, and fails if it does not arrive."""
    return await destinations.try_out(context_of(request), unquote(name))
