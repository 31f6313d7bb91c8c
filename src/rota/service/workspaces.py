"""Registering the folders that automations run in."""

import os
from pathlib import Path

from rota.core import limits
from rota.core.errors import Invalid, Refused
from rota.core.views import Page, Workspace
from rota.project import project_around
from rota.service import access, bounds
from rota.service.context import Context
from rota.store import workspaces
from rota.store.database import Row


def register(ctx: Context, path: str) -> Workspace:
    if not os.path.isabs(path):
        raise Invalid.field("path", f"{path!r} is not a full path")
    real = os.path.realpath(path)
    is_theirs = bool(bounds.root_around(real, bounds.roots(ctx)))
    if access.is_confined(ctx) and not is_theirs:
        raise Invalid.field("path", bounds.outside(ctx, path))
    if real.encode(errors="replace").decode() != real:
        raise Invalid.field("path", f"{path} leads to a folder whose name is not UTF-8; rename that folder")
    if problem := unusable(real):
        raise Invalid.field("path", problem)
    if Path(real).is_relative_to(ctx.home.root) and not is_theirs:
        raise Invalid.field(
            "path", f"{real} is inside Rota's own home, which agents may not use; choose another folder"
        )
    if access.is_confined(ctx) and not workspaces.id_of(ctx.db, ctx.actor.user, real):
        _require_room(ctx)
    with ctx.db.transaction():
        return workspaces.register(ctx.db, ctx.actor.user, real, ctx.stamp())


def _require_room(ctx: Context) -> None:
    """The daemon looks at each one's files every few seconds, on everyone's time."""
    if len(listed(ctx)["items"]) >= limits.WORKSPACES_A_MEMBER:
        raise Refused(f"You have {limits.WORKSPACES_A_MEMBER} workspaces, which is the limit. Use one of those.")


def project_of(ctx: Context, folder: str) -> str:
    """The project around a caller's folder. It ends at their home or share, and a Member elsewhere gets their home."""
    real = os.path.realpath(folder)
    if root := bounds.root_around(real, bounds.roots(ctx)):
        project = project_around(real)
        return str(project) if project.is_relative_to(root) else real
    return bounds.home_of(ctx) if access.is_confined(ctx) else os.path.realpath(project_around(folder))


def id_around(ctx: Context, folder: str) -> str | None:
    """If that project is registered."""
    return workspaces.id_of(ctx.db, ctx.actor.user, project_of(ctx, folder))


def home_id(ctx: Context) -> str | None:
    """The first user has no home."""
    return workspaces.id_of(ctx.db, ctx.actor.user, bounds.home_of(ctx))


def listed(ctx: Context, user: str | None = None) -> Page[Workspace]:
    """The actor's home, then their others, then other people's. Not the folders of drafts, which only chats use."""
    home, drafts = home_id(ctx), f"{ctx.home.drafts}/"
    rows = workspaces.listed(ctx.db, access.whose(ctx, user))
    rows.sort(key=lambda row: (row["id"] != home, row["owner"] != ctx.actor.user))
    rows = bounds.in_reach(ctx, [row for row in rows if not row["path"].startswith(drafts)])
    items: list[Workspace] = [{"id": row["id"], "path": row["path"]} for row in rows]
    if names := access.owner_names(ctx):
        for item, row in zip(items, rows, strict=True):
            item["owner"] = names[row["owner"]]
    return {"items": items, "next": None}


def find(ctx: Context, id: str | None) -> Row:
    row = workspaces.get(ctx.db, id) if id else None
    if not row or not access.sees(ctx, row):
        cause = f"{id!r} is not the id of a registered workspace" if id else "is required"
        raise Invalid.field("workspace", f"{cause}; POST a folder's path to /api/v1/workspaces to get its id")
    return row


def path_of(ctx: Context, id: str | None) -> str:
    """To work in. A folder that is no longer shared with its owner is refused."""
    row = find(ctx, id)
    if not bounds.reaches(owner := ctx.for_owner(row), row["path"]):
        raise Invalid.field("workspace", bounds.outside(owner, row["path"]))
    return str(row["path"])


def unusable(path: str) -> str | None:
    """Why nothing can run in a registered folder now."""
    if not os.path.isdir(path):
        return f"The workspace {path} does not exist, or is not a folder."
    if (real := os.path.realpath(path)) != path:
        return f"The workspace {path} has become a link to {real}. Set `workspace` again if that is meant."
    if not os.access(path, os.R_OK | os.X_OK):
        return f"The workspace {path} cannot be read by this account."
    return None
