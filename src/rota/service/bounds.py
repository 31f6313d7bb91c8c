"""Where a Member may work: in their home, and in the folders that are shared with them."""

import os
from collections.abc import Iterable
from pathlib import Path

from rota.core.definition import Definition
from rota.core.errors import Invalid
from rota.core.policy import MACHINE, NOT_FOR_MEMBERS, allows
from rota.core.views import Problem
from rota.disk import GUARDED, PLAIN, Disk
from rota.service.access import is_confined
from rota.service.context import Context
from rota.service.credentials import actor_of
from rota.store import shares, users
from rota.store.database import Row


def home_of(ctx: Context) -> str:
    return str(ctx.home.user_home(users.get(ctx.db, ctx.actor.user)["name"]))


def roots(ctx: Context) -> list[str]:
    """The actor's home, then their shares."""
    return _roots_of(ctx, [users.get(ctx.db, ctx.actor.user)])[ctx.actor.user]


def _roots_of(ctx: Context, people: list[Row]) -> dict[int, list[str]]:
    shared = shares.paths_by_user(ctx.db, [user["id"] for user in people])
    return {user["id"]: [str(ctx.home.user_home(user["name"])), *shared[user["id"]]] for user in people}


def is_in(path: str, folder: str) -> bool:
    """Of two full paths in normal form. A list asks this of hundreds, and `Path` takes twenty times as long."""
    return f"{path}/".startswith(_inside(folder))


def _inside(folder: str) -> str:
    return f"{folder.rstrip('/')}/"


def root_around(path: str | Path, folders: Iterable[str]) -> str | None:
    """The outermost of the folders that the path is in. Links are not looked at."""
    return min((folder for folder in folders if is_in(str(path), folder)), key=len, default=None)


def reaches(ctx: Context, workspace: str) -> bool:
    """For a registered workspace's path. Only Rota registers the folder of a draft, for whoever chats about it."""
    return not is_confined(ctx) or bool(root_around(workspace, [*roots(ctx), str(ctx.home.drafts)]))


def in_reach(ctx: Context, workspaces: list[Row]) -> list[Row]:
    """Those that their owners reach."""
    members = list(filter(_is_member, users.these(ctx.db, {row["owner"] for row in workspaces})))
    kept_to = {member: tuple(map(_inside, roots)) for member, roots in _roots_of(ctx, members).items()}
    return [row for row in workspaces if f"{row['path']}/".startswith(kept_to.get(row["owner"], "/"))]


def outside(ctx: Context, path: str) -> str:
    """It says nothing of what is there, or of where a link leads."""
    return f"{path} is outside your home, {home_of(ctx)}, and the folders that are shared with you"


def in_full(path: str, workspace: str, home: str) -> str:
    """An entry of `allow_paths`."""
    return os.path.normpath(home + path[1:] if path.partition("/")[0] == "~" else os.path.join(workspace, path))


def require_kept(ctx: Context, workspace: str, definition: Definition) -> None:
    """Asked when it is saved, enabled and dispatched: rights change, and so do links."""
    if not is_confined(ctx):
        return
    if not (reaches(ctx, workspace) and reaches(ctx, os.path.realpath(workspace))):
        raise Invalid.field("workspace", outside(ctx, workspace))
    problems: list[Problem] = [
        {"field": key, "message": why} for key, why in NOT_FOR_MEMBERS.items() if getattr(definition, key)
    ]
    allowed = roots(ctx)
    for path in definition.allow_paths:
        full = in_full(path, workspace, allowed[0])
        is_inside = all(root_around(form, allowed) for form in (full, os.path.realpath(full)))
        if not is_inside or path.startswith("file://"):  # which Pi reads as a full path
            problems.append({"field": "allow_paths", "message": outside(ctx, path)})
    if problems:
        raise Invalid.of(problems)


def _is_member(user: Row) -> bool:
    return not allows(actor_of(user), "use", MACHINE)


def is_open_to_members(ctx: Context, folder: str) -> bool:
    """Whether a Member can change what is in that folder."""
    if is_confined(ctx):
        return True
    if folder.startswith(homes := f"{ctx.home.users}/"):
        user = users.named(ctx.db, folder.removeprefix(homes).partition("/")[0])
        if not user or _is_member(user):
            return True
    return any(map(_is_member, shares.overlapping(ctx.db, folder)))


def disk_at(ctx: Context, folder: str) -> Disk:
    return GUARDED if is_open_to_members(ctx, folder) else PLAIN
