"""Routes for people."""

import re
from typing import Annotated

from fastapi import Request
from pydantic import AfterValidator, Field

from rota.api.routing import ADMINS, SUPER_ADMINS, Routes, context_of, read_body
from rota.core import limits, values
from rota.core.people_views import Link, NewUser, User
from rota.core.policy import Role
from rota.core.views import Page
from rota.service import people
from rota.service.context import AGENT, ROTA

route = Routes()


def _user_name(name: str) -> str:
    """It names a folder, on file systems that fold case and Unicode too."""
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?", name):
        raise ValueError("use ASCII letters and digits, with . _ or - between them")
    if name.lower() in (AGENT.name, ROTA.name):
        raise ValueError(f"{name!r} is what records call something else; choose another name")
    return name


class UserToAdd(values.Keys):
    name: Annotated[str, Field(max_length=limits.USER_NAME_CHARS), AfterValidator(_user_name)]
    role: Annotated[Role, values.Word] = "member"
    token: bool = Field(True, description="Whether to make their first API token.")


class NewRole(values.Keys):
    role: Annotated[Role, values.Word]


@route("GET", "/users", ADMINS)
async def list_users(request: Request) -> Page[User]:
    return people.listed(context_of(request))


@route("POST", "/users", ADMINS, 201, takes=UserToAdd)
async def add_user(request: Request) -> NewUser:
    """Also makes their home, which is their first workspace, and an invitation to set a password."""
    body = await read_body(request, UserToAdd)
    return people.add(context_of(request), body.name, body.role, body.token)


@route("POST", "/users/{name}/invitation", ADMINS, 201)
async def invite_user(request: Request, name: str) -> Link:
    """A link that sets their password. For an account that is in use, only a Super Admin gets one."""
    return people.invite(context_of(request), name)


@route("PATCH", "/users/{name}", ADMINS, takes=NewRole)
async def change_role(request: Request, name: str) -> User:
    return people.set_role(context_of(request), name, (await read_body(request, NewRole)).role)


@route("DELETE", "/users/{name}", SUPER_ADMINS)
async def remove_user(request: Request, name: str) -> User:
    """Deletes their automations, secrets and ways in. Their files, their history and their name stay."""
    from rota.service import leaving

    return leaving.remove(context_of(request), name)


@route("POST", "/users/{name}/disable", ADMINS)
async def disable_user(request: Request, name: str) -> User:
    """Ends their access at once, and pauses their automations."""
    return people.disable(context_of(request), name)


@route("POST", "/users/{name}/enable", ADMINS)
async def enable_user(request: Request, name: str) -> User:
    """Their automations stay paused."""
    return people.enable(context_of(request), name)
