"""Routes for signing in and out, and for passwords."""

from typing import Annotated

from fastapi import Request
from pydantic import Field

from rota.api.account import Holder
from rota.api.admission import admission_of, caller_of
from rota.api.auditing import entry_of
from rota.api.routing import PUBLIC, USERS, Routes, context_of, read_body
from rota.core import limits, values
from rota.core.errors import Invalid
from rota.core.people_views import Credential, Door, Invited, Link, NewCredential, User
from rota.core.views import Page
from rota.service import people, signing_in, tokens
from rota.service.signing_in import Visitor

route = Routes()
Password = Annotated[str, Field(max_length=limits.PASSWORD_CHARS)]


class Visit(values.Keys):
    browser: values.Name = Field("A program", description="What the list of sessions calls this one.")


class SignIn(Visit):
    """A name with its password, an API token, or the code of a sign-in link."""

    name: values.Short | None = None
    password: Password | None = None
    token: values.Short | None = None
    link: values.Short | None = None


class Invitation(values.Keys):
    code: values.Short


class Acceptance(Invitation, Visit):
    password: Password


class PasswordChange(values.Keys):
    current: Password | None = Field(None, description="Required once there is one.")
    password: Password


def _visitor(request: Request, body: Visit) -> Visitor:
    return Visitor(admission_of(request).address(request.scope), body.browser, entry_of(request))


@route("GET", "/door", PUBLIC)
async def show_door(request: Request) -> Door:
    """Which ways in the sign-in page should offer."""
    return {"passwords": people.takes_passwords(context_of(request))}


@route("POST", "/sessions", PUBLIC, 201, takes=SignIn)
async def sign_in(request: Request) -> NewCredential:
    """The session's `token` works as an API token does, until it expires."""
    ctx, admission, body = context_of(request), admission_of(request), await read_body(request, SignIn)
    visitor = _visitor(request, body)
    match body.name, body.password, body.token, body.link:
        case str(name), str(password), None, None:
            return await signing_in.with_password(ctx, admission.passwords, visitor, name, password)
        case None, None, str(token), None:
            return signing_in.with_token(ctx, visitor, admission.holder_of(token))
        case None, None, None, str(code):
            return signing_in.with_link(ctx, visitor, code)
    raise Invalid("Give `name` and `password`, or `token`, or `link`.")


@route("GET", "/sessions", USERS)
async def list_sessions(request: Request, user: Holder = None) -> Page[Credential]:
    return tokens.listed(context_of(request), caller_of(request), "session", user)


@route("DELETE", "/sessions/{id}", USERS)
async def end_session(request: Request, id: str) -> Credential:
    """The id `current` signs out."""
    return tokens.revoke(context_of(request), caller_of(request), "session", id)


@route("POST", "/account/link", USERS, 201)
async def make_sign_in_link(request: Request) -> Link:
    """Signs a browser in as the caller, once."""
    return signing_in.make_link(context_of(request), caller_of(request))


@route("POST", "/account/password", USERS, takes=PasswordChange)
async def change_password(request: Request) -> User:
    """Ends the caller's other sessions."""
    admission, body = admission_of(request), await read_body(request, PasswordChange)
    return await signing_in.change_password(
        context_of(request),
        admission.passwords,
        caller_of(request),
        admission.address(request.scope),
        body.current,
        body.password,
    )


@route("POST", "/invitations/look", PUBLIC, takes=Invitation)
async def look_at_invitation(request: Request) -> Invited:
    """Whom it is for. This does not use it up."""
    return signing_in.invited(context_of(request), (await read_body(request, Invitation)).code)


@route("POST", "/invitations/accept", PUBLIC, 201, takes=Acceptance)
async def accept_invitation(request: Request) -> NewCredential:
    """Sets the password, revokes all of the account's tokens and sessions, and starts a session."""
    body = await read_body(request, Acceptance)
    passwords = admission_of(request).passwords
    return await signing_in.accept(context_of(request), passwords, _visitor(request, body), body.code, body.password)
