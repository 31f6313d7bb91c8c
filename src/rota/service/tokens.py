"""A person's API tokens and sessions: making, listing and revoking them."""

from datetime import timedelta

from rota.core import limits
from rota.core.errors import Forbidden, NotFound, Refused
from rota.core.people_views import Credential, CredentialKind, NewCredential, TokenScope
from rota.core.policy import EVERYONES, Thing, allows
from rota.core.views import Page
from rota.service import credentials, people
from rota.service.context import Context
from rota.service.credentials import Caller
from rota.store import users
from rota.store.database import Row


def _holder(ctx: Context, name: str | None) -> Row:
    """Whoever holds a person's token sees their private things, so only those who see them anyway may name another."""
    people.refuse_agents(ctx)
    own = users.get(ctx.db, ctx.actor.user)
    if name is None or name.lower() == own["name"].lower():
        return own
    if not allows(ctx.actor, "use", EVERYONES):
        raise Forbidden("Only a Super Admin may handle another person's tokens and sessions.")
    return people.find(ctx, name)


def issuer(caller: Caller, user: Row) -> int:
    """What is made with a token that somebody handed out counts as handed out by them too."""
    is_own = caller.actor.user == user["id"]
    return int(caller.credential["issued_by"]) if is_own and caller.credential else caller.actor.user


def create(
    ctx: Context, caller: Caller, name: str | None, label: str, scope: TokenScope, lasts: timedelta | None
) -> NewCredential:
    user = _holder(ctx, name)
    if len(credentials.of_user(ctx, user, "token")) >= limits.TOKENS_A_USER:
        raise Refused(f"{user['name']} has {limits.TOKENS_A_USER} tokens, which is the limit. Revoke one first.")
    by = issuer(caller, user)
    if by != user["id"] and not people.sees_everyone(users.get(ctx.db, by)):
        raise Forbidden("Whoever added you has seen this token too. Accept your invitation, and then make your own.")
    row, secret = credentials.issue(ctx, user, "token", by, lasts, label=label, scope=scope)
    return {**credentials.view(row, user, caller), "token": secret}


def listed(ctx: Context, caller: Caller, kind: CredentialKind, name: str | None) -> Page[Credential]:
    user = _holder(ctx, name)
    rows = credentials.of_user(ctx, user, kind)
    return {"items": [credentials.view(row, user, caller) for row in rows], "next": None}


def revoke(ctx: Context, caller: Caller, kind: CredentialKind, id: str) -> Credential:
    people.refuse_agents(ctx)
    row = caller.credential if id == "current" else credentials.with_id(ctx, id)
    if not row or row["kind"] != kind or not allows(ctx.actor, "change", Thing("private", row["user"])):
        raise NotFound(f"There is no {kind} with the id {id[:100]!r}.")
    credentials.end(ctx, row)
    return credentials.view(row, users.get(ctx.db, row["user"]), caller)
