"""Adding people, and managing them."""

from collections.abc import Callable

from rota.core import limits
from rota.core.budget import micros
from rota.core.errors import Conflict, Forbidden, NotFound, Refused
from rota.core.people_views import Account, Link, NewUser, User
from rota.core.policy import EVERYONES, Role, Thing, allows
from rota.core.views import Page
from rota.service import access, credentials, rights
from rota.service.context import Context
from rota.store import credentials as stored
from rota.store import users, workspaces
from rota.store.database import Row


def view(ctx: Context, user: Row) -> User:
    return {
        "id": user["id"],
        "name": user["name"],
        "role": user["role"],
        "home": None if user["id"] == users.FIRST else str(ctx.home.user_home(user["name"])),
        "disabled": bool(user["disabled_at"]),
        "has_password": bool(user["password"]),
        "last_seen_at": user["last_seen_at"],
        "manageable": user["id"] != users.FIRST and allows(ctx.actor, "change", Thing("person", role=user["role"])),
        "invitable": not user["disabled_at"] and _may_invite(ctx, user),
    }


def _may_invite(ctx: Context, user: Row) -> bool:
    """Whoever holds the link can take the account. Once it is in use, they must be one who sees into it anyway."""
    return allows(ctx.actor, "change", Thing("person", role=user["role"])) and (
        not user["last_seen_at"] or allows(ctx.actor, "use", EVERYONES)
    )


def account(ctx: Context) -> Account:
    return {**view(ctx, users.get(ctx.db, ctx.actor.user)), "team": users.count(ctx.db) > 1}


def takes_passwords(ctx: Context) -> bool:
    return users.count(ctx.db) > 1 or users.any_password(ctx.db)


def listed(ctx: Context) -> Page[User]:
    return {"items": [view(ctx, user) for user in users.present(ctx.db)], "next": None}


def find(ctx: Context, name: str) -> Row:
    if not (user := users.named(ctx.db, name)) or user["removed_at"]:
        raise NotFound(f"Nobody is named {name[:100]!r}. `rota user list` shows who is here.")
    return user


def refuse_agents(ctx: Context) -> None:
    access.require_person(ctx, "manage people, passwords, sessions and tokens")


def require_rank(ctx: Context, role: Role) -> None:
    refuse_agents(ctx)
    if not allows(ctx.actor, "change", Thing("person", role=role)):
        raise Forbidden(f"You may neither grant the role {role} nor manage someone who has it: it is above yours.")


def add(ctx: Context, name: str, role: Role, with_token: bool) -> NewUser:
    require_rank(ctx, role)
    with ctx.db.transaction():
        if (taken := users.named(ctx.db, name)) and taken["removed_at"]:
            raise Conflict(f"{taken['name']} was removed, and history still has that name. Choose another.")
        if taken:
            raise Conflict(f"There is a user named {taken['name']} already. Names are the same in any letter case.")
        if len(users.present(ctx.db)) >= limits.USERS:
            raise Refused(f"There are {limits.USERS:,} users, which is the limit.")
        user, home = users.add(ctx.db, name, role), ctx.home.user_home(name)
        if access.is_confined(ctx.of(user["id"])):  # they choose their automations' budgets, and how many there are
            user = users.change(ctx.db, user["id"], day_budget_micros=micros(ctx.settings.day_budget))
        try:
            home.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Refused(f"Cannot make the home {home}: {error.strerror}.") from None
        workspace = workspaces.register(ctx.db, user["id"], str(home), ctx.stamp())
        # The adder sees this token. Unless they see into the account anyway, it lasts only as the invitation does.
        lasts = None if access.sees_everyones(ctx) else limits.INVITATION_LIFE
        token = credentials.issue(ctx, user, "token", ctx.actor.user, lasts, label="first")[1] if with_token else None
        invitation = invite(ctx, name)
    return {**view(ctx, user), "token": token, "workspace": workspace["id"], "invitation": invitation}


def invite(ctx: Context, name: str) -> Link:
    """Replaces an earlier invitation."""
    user = find(ctx, name)
    require_rank(ctx, user["role"])
    if user["disabled_at"]:
        raise Refused(f"{user['name']} is disabled. `rota user enable {user['name']}` comes first.")
    if not _may_invite(ctx, user):
        raise Forbidden(
            f"The account {user['name']} is in use, so only a Super Admin may reset its password: "
            "whoever holds the link could see its private things."
        )
    with ctx.db.transaction():
        credentials.end_all(ctx, user, "invitation")
        row, code = credentials.issue(ctx, user, "invitation", ctx.actor.user, lasts=limits.INVITATION_LIFE)
    return credentials.link(ctx, "invitation", row, user, code)


def _managed(ctx: Context, name: str) -> Row:
    user = find(ctx, name)
    require_rank(ctx, user["role"])
    if user["id"] == users.FIRST:
        raise Refused(
            f"{user['name']} is the account that the daemon runs as. It stays enabled and a Super Admin, "
            "so that the last Super Admin is never lost."
        )
    return user


def revoke_handed_out(ctx: Context, is_stale: Callable[[Row, Row], bool]) -> None:
    """Of the credentials that one person got for another. `is_stale` is given the issuer and the holder."""
    for row in stored.handed_out(ctx.db):
        if is_stale(users.get(ctx.db, row["issued_by"]), users.get(ctx.db, row["user"])):
            stored.remove(ctx.db, row)
    ctx.bells.ring(credentials.ACCESS)


def sees_everyone(user: Row) -> bool:
    return allows(credentials.actor_of(user), "use", EVERYONES)


def _outgrown(issuer: Row, holder: Row) -> bool:
    """Nobody keeps a way into an account that they no longer manage."""
    person = Thing("person", role=holder["role"])
    return bool(issuer["disabled_at"]) or not allows(credentials.actor_of(issuer), "change", person)


def set_role(ctx: Context, name: str, role: Role) -> User:
    user = _managed(ctx, name)
    require_rank(ctx, role)
    was_free = not access.is_confined(ctx.of(user["id"]))
    with ctx.db.transaction():
        saw_everyone, user = sees_everyone(user), users.change(ctx.db, user["id"], role=role)
        if saw_everyone and not sees_everyone(user):
            revoke_handed_out(ctx, lambda issuer, holder: issuer["id"] == user["id"])
        if was_free:
            rights.demote(ctx, user["id"])
        revoke_handed_out(ctx, _outgrown)
    return view(ctx, user)


def disable(ctx: Context, name: str) -> User:
    """Their tokens work again when they are enabled. Their sessions and invitations do not."""
    user = _managed(ctx, name)
    if user["id"] == ctx.actor.user:
        raise Refused("You cannot disable or remove your own account. Another admin can.")
    with ctx.db.transaction():
        user = users.change(ctx.db, user["id"], disabled_at=user["disabled_at"] or ctx.stamp())
        credentials.end_all(ctx, user, "session", "invitation", "link")
        rights.suspend(ctx, user["id"])
        revoke_handed_out(ctx, _outgrown)
    return view(ctx, user)


def enable(ctx: Context, name: str) -> User:
    """Their automations stay paused."""
    with ctx.db.transaction():
        return view(ctx, users.change(ctx.db, _managed(ctx, name)["id"], disabled_at=None))
