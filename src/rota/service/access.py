"""The policy's answers, as errors and as how far a query may look."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from rota.core.errors import Forbidden, NotFound
from rota.core.policy import EVERYONES, MACHINE, Action, Thing, allows, weakest_role
from rota.service.context import Context
from rota.store import users, workspaces
from rota.store.database import Row
from rota.store.within import NOWHERE, Within

_ROLE_WORDS = {"admin": "an Admin", "owner": "an Owner", "super_admin": "a Super Admin"}


def require(ctx: Context, action: Action, thing: Thing, missing: str | None = None) -> None:
    """`missing` is what is said when there is no such thing. One who may not see it is told the same."""
    if missing and not allows(ctx.actor, "see", thing):
        raise NotFound(missing)
    if not allows(ctx.actor, action, thing):
        who = _ROLE_WORDS.get(weakest_role(action, thing) or "")
        raise Forbidden(f"This needs the rights of {who}." if who else "Nobody may do this.")


def require_person(ctx: Context, deed: str) -> None:
    if ctx.actor.is_agent:
        raise Forbidden(f"Only a person can {deed}. Ask them to do it.")


def is_confined(ctx: Context) -> bool:
    """Kept to their home and shares, with all that they run in a sandbox."""
    return not allows(ctx.actor, "use", MACHINE)


def sees(ctx: Context, row: Row) -> bool:
    """An automation, a run, a notice or a workspace."""
    return allows(ctx.actor, "see", Thing("private", row["owner"]))


def sees_everyones(ctx: Context) -> bool:
    return allows(ctx.actor, "see", EVERYONES)


def whose(ctx: Context, user: str | None = None) -> int | None:
    """The person whose things a list shows: the one named, or else the actor. None is everyone."""
    if not user:
        return None if sees_everyones(ctx) else ctx.actor.user
    row = users.named(ctx.db, user)
    if not row or not allows(ctx.actor, "see", Thing("private", row["id"])):
        raise NotFound(f"There is no user {user!r} whose things you can see.")
    return int(row["id"])


def within(ctx: Context, workspace: str | None = None, user: str | None = None) -> Within:
    """Another's workspace is as empty as one that does not exist."""
    owner = whose(ctx, user)
    if not workspace:
        return owner
    row = workspaces.get(ctx.db, workspace)
    return workspace if row and owner in (None, row["owner"]) else NOWHERE


def owner_names(ctx: Context) -> dict[int, str]:
    """For saying whose each thing is. Empty if all that the actor can see is their own."""
    if not sees_everyones(ctx) or users.count(ctx.db) == 1:
        return {}
    return users.names(ctx.db)


def name_owners(ctx: Context, views: Sequence[Any]) -> None:
    if names := owner_names(ctx):
        find = cache(partial(workspaces.get, ctx.db))
        for view in views:
            if row := find(view["workspace"]):
                view["owner"] = names[row["owner"]]
