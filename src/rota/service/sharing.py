"""Letting chosen people work in an admin's folder. Each gets a workspace of their own there."""

import os
import site
import sys
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import rota
from rota.core.errors import NotFound, Refused
from rota.core.people_views import Share
from rota.core.policy import Thing
from rota.core.views import Page
from rota.runners.pi.agent_folder import AgentFolder
from rota.service import access, people, rights
from rota.service.context import Context
from rota.service.workspaces import unusable
from rota.store import shares, workspaces
from rota.store.database import Row


def listed(ctx: Context) -> Page[Share]:
    rows = [row for row in shares.listed(ctx.db) if access.sees(ctx, row)]
    items: list[Share] = [
        {"workspace": workspace, "path": path, "users": [row["name"] for row in group]}
        for (workspace, path), group in groupby(rows, lambda row: (row["workspace"], row["path"]))
    ]
    access.name_owners(ctx, items)
    return {"items": items, "next": None}


def _view(ctx: Context, place: Row) -> Share:
    unshared: Share = {"workspace": place["id"], "path": place["path"], "users": []}
    return next((share for share in listed(ctx)["items"] if share["workspace"] == place["id"]), unshared)


def _find(ctx: Context, id: str) -> Row:
    access.require_person(ctx, "share a folder, or take it back")
    missing = f"There is no workspace {id[:100]!r}."
    if not (place := workspaces.get(ctx.db, id)):
        raise NotFound(missing)
    access.require(ctx, "change", Thing("private", place["owner"]), missing)
    return place


async def share(ctx: Context, workspace: str, names: list[str]) -> Share:
    """With all of them, or none. Those who have it already keep it."""
    pi = AgentFolder.of(await ctx.local.login.get())
    place, chosen = _find(ctx, workspace), [people.find(ctx, name) for name in names]
    if problem := unusable(place["path"]) or _exposes(ctx, place, pi):
        raise Refused(problem)
    with ctx.db.transaction():
        for user in chosen:
            if user["id"] == place["owner"]:
                raise Refused(f"{place['path']} is a workspace of {user['name']} already. Name somebody else.")
            shares.add(ctx.db, workspace, user["id"])
            workspaces.register(ctx.db, user["id"], place["path"], ctx.stamp())
    ctx.projects.clear()  # links in their files may no longer be followed
    return _view(ctx, place)


def _exposes(ctx: Context, place: Row, pi: AgentFolder) -> str | None:
    """A share is writable in a Member's sandbox, so it must hold no keys, and nothing that the daemon runs."""
    folder = Path(place["path"])
    if folder.is_relative_to(ctx.home.drafts):
        return f"{folder} is the draft of a library item, which only its chat uses."
    settings = ctx.settings
    programs = [settings.cache_dir, settings.node, settings.pi, sys.executable, *site.getsitepackages(), *rota.__path__]
    whole: dict[str, Sequence[str | Path]] = {
        "Pi's logins and settings": pi.private_paths(),
        "programs that Rota runs": [*filter(None, programs), *settings.model_extensions],
    }
    holding: dict[str, Sequence[str | Path]] = {
        "Rota's own home": [ctx.home.root],
        "the home of the daemon's account": [Path.home()],
        **whole,
    }
    for what, paths in holding.items():
        for path in (Path(os.path.realpath(path)) for path in paths):
            if path.is_relative_to(folder) or (what in whole and folder.is_relative_to(path)):
                return f"Sharing {folder} would give away {what} ({path}). Share a folder apart from that."
    return None


def unshare(ctx: Context, workspace: str, name: str) -> Share:
    """A Member keeps their history. What they ran there is paused, and what is under way is cancelled."""
    place, user = _find(ctx, workspace), people.find(ctx, name)
    with ctx.db.transaction(), rights.holding_what_leaves_the_sandbox(ctx, place["path"]):
        if not shares.remove(ctx.db, workspace, user["id"]):
            raise NotFound(f"{place['path']} is not shared with {user['name']}. `rota shares` lists what is.")
        rights.narrow(ctx, user["id"])
    return _view(ctx, place)
