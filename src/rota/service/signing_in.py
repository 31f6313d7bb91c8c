"""The ways to a session: a password, a token, a link or an invitation. And changing a password."""

import contextlib
from dataclasses import dataclass

from rota.core import limits
from rota.core.errors import Forbidden, Invalid, StoreFailure, Unauthorized
from rota.core.people_views import Invited, Link, NewCredential, User
from rota.service import audit, credentials, people, tokens
from rota.service.context import Context
from rota.service.credentials import Caller
from rota.service.passwords import Passwords, network_of
from rota.store import users
from rota.store.database import Row


@dataclass(frozen=True)
class Visitor:
    address: str
    browser: str  # in a few words, for the list of sessions
    entry: audit.Entry

    @property
    def label(self) -> str:
        return f"{self.browser}, from {self.address}"

    def is_known_as(self, user: Row) -> None:
        """Their proof holds, and nothing has changed yet."""
        self.entry.begin({"label": self.label}, common=True, who=credentials.actor_of(user))


def _start(ctx: Context, visitor: Visitor, user: Row, issued_by: int, token: str | None = None) -> NewCredential:
    visitor.is_known_as(user)
    row, secret = credentials.issue_for_a_browser(
        ctx, user, "session", issued_by, limits.SESSION_LIFE, label=visitor.label, started_with=token
    )
    with contextlib.suppress(StoreFailure), ctx.db.transaction():
        users.change(ctx.db, user["id"], last_seen_at=ctx.stamp())
        users.note_address(ctx.db, user["id"], network_of(visitor.address), limits.KNOWN_ADDRESSES)
    return {**credentials.view(row, user, None), "token": secret}


async def with_password(ctx: Context, passwords: Passwords, visitor: Visitor, name: str, given: str) -> NewCredential:
    user = users.named(ctx.db, name)
    if not await passwords.check(ctx, name, user, given, visitor.address) or not user:
        raise Unauthorized("The name or the password is wrong, or the account is disabled.")
    return _start(ctx, visitor, user, user["id"])


def with_token(ctx: Context, visitor: Visitor, holder: Caller) -> NewCredential:
    """The session ends when the token does."""
    if holder.credential and (holder.credential["kind"], holder.credential["scope"]) != ("token", "full"):
        raise Unauthorized("Only an API token with the scope `full` signs in.")
    user = users.get(ctx.db, holder.actor.user)
    return _start(ctx, visitor, user, tokens.issuer(holder, user), holder.token)


def make_link(ctx: Context, caller: Caller) -> Link:
    people.refuse_agents(ctx)
    user = users.get(ctx.db, ctx.actor.user)
    row, code = credentials.issue_for_a_browser(
        ctx, user, "link", tokens.issuer(caller, user), limits.LINK_LIFE, started_with=caller.token
    )
    return credentials.link(ctx, "sign-in", row, user, code)


def _one_use(ctx: Context, kind: str, code: str) -> tuple[Row, Row]:
    row = credentials.with_digest(ctx, credentials.digest_of(code))
    if not row or row["kind"] != kind or (user := users.get(ctx.db, row["user"]))["disabled_at"]:
        raise Unauthorized(f"This {kind} has been used, has expired, or is for another Rota. Ask for a new one.")
    return row, user


def with_link(ctx: Context, visitor: Visitor, code: str) -> NewCredential:
    link, user = _one_use(ctx, "link", code)
    credentials.end(ctx, link)
    return _start(ctx, visitor, user, link["issued_by"], link["started_with"])


def invited(ctx: Context, code: str) -> Invited:
    _, user = _one_use(ctx, "invitation", code)
    return {"name": user["name"], "resets": bool(user["last_seen_at"])}


async def accept(ctx: Context, passwords: Passwords, visitor: Visitor, code: str, password: str) -> NewCredential:
    """Every other way into the account ends: whoever added them, or stole their password, may hold one."""
    hashed = await passwords.hash(password, invited(ctx, code)["name"])
    _, user = _one_use(ctx, "invitation", code)
    with ctx.db.transaction():
        visitor.is_known_as(user)
        credentials.end_all(ctx, user, "token", "session", "invitation", "link")
        users.forget_addresses(ctx.db, user["id"])
        user = users.change(ctx.db, user["id"], password=hashed, last_seen_at=ctx.stamp())
    return _start(ctx, visitor, user, user["id"])


async def change_password(
    ctx: Context, passwords: Passwords, caller: Caller, address: str, current: str | None, password: str
) -> User:
    """Ends their other sessions, and a token that the admin who added them has seen."""
    people.refuse_agents(ctx)
    user = users.get(ctx.db, ctx.actor.user)
    if user["password"]:
        if not current or not await passwords.check(ctx, user["name"], user, current, address):
            raise Invalid.field("current", "is not your present password")
    elif (by := tokens.issuer(caller, user)) != user["id"] and not people.sees_everyone(users.get(ctx.db, by)):
        raise Forbidden("Whoever added you has seen this token too. Set your first password with your invitation.")
    hashed = await passwords.hash(password, user["name"])
    with ctx.db.transaction():
        if users.get(ctx.db, user["id"])["password"] != user["password"]:
            raise Invalid.field("current", "was changed meanwhile")
        credentials.end_all(ctx, user, "session", "invitation", "link", but=caller.credential)
        people.revoke_handed_out(ctx, lambda by, holder: holder["id"] == user["id"] and not people.sees_everyone(by))
        user = users.change(ctx.db, user["id"], password=hashed)
    return people.view(ctx, user)
