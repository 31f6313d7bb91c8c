"""Decides what runs in a sandbox, and what is inside it."""

import hashlib
import os
import re
from collections.abc import Collection

from rota.core.daemon_views import SandboxCheck
from rota.core.definition import Definition
from rota.core.errors import Invalid
from rota.core.items import Routine, Tool
from rota.core.sandbox import Sandbox
from rota.library.items import Item
from rota.service import bounds, machine_settings
from rota.service.access import is_confined
from rota.service.context import Context
from rota.store import users

_NOT_INSIDE = {
    "extensions": "run in Pi, which stays outside",
    "mcp_servers": "are started by Pi, which stays outside",
    "keep_processes": "would leave processes, and all inside ends with its step",
}


def sandbox_of(
    ctx: Context, workspace: str, items: Collection[Item] = (), definition: Definition | None = None
) -> Sandbox | None:
    """For a run of the actor's, or with no definition for a lone tool call. Raises Invalid for what cannot go inside.

    It is all of a run or none: one step inside could otherwise change a file that the next one runs outside.
    """
    confined = is_confined(ctx)
    home = bounds.home_of(ctx) if confined else os.path.realpath(os.path.expanduser("~"))
    paths = [bounds.in_full(path, workspace, home) for path in (definition.allow_paths if definition else ())]
    note = None if confined else _members_part(ctx, [workspace, *paths, *map(os.path.realpath, paths)], items)
    if not (confined or note or (definition and definition.sandbox)):
        return None
    for key, why in _NOT_INSIDE.items():
        if getattr(definition, key, None):
            raise Invalid.field(key, f"cannot be used in a sandbox: they {why}. {note or ''}".strip())
    host_network = bool(definition and definition.host_network)
    if host_network and (confined or note):
        why = f"is not for a Member, or a Member's code. {note or ''}".strip()
        raise Invalid.field("host_network", f"{why} Use `network: true`; an admin can open more with fetch_allow.")
    foreign, machine = foreign_items(ctx, items), machine_settings.current(ctx, ctx.local.login.latest)
    return Sandbox(
        users.get(ctx.db, ctx.actor.user)["name"],
        workspace,
        network=host_network or bool(definition and definition.network),
        host_network=host_network,
        allowed=tuple(machine["fetch_allow"]),
        search=_without_login(machine["searxng_url"]),
        confined=confined,
        items=tuple(sorted(item.folder for item in items if item.kind in ("tool", "skill"))),
        paths=tuple(paths),
        note=note,
        guest=note and _guest_name(workspace, paths, foreign),
        offline=_kept_offline(items, foreign),
    )


def _without_login(url: str | None) -> str | None:
    return url and re.sub(r"//[^/]*@", "//", url)


def foreign_items(ctx: Context, items: Collection[Item]) -> list[Item]:
    """Those that are another Member's, who can change them with nobody looking."""
    return [item for item in items if item.confined and item.owner and item.owner.id != ctx.actor.user]


def _guest_name(workspace: str, paths: list[str], foreign: list[Item]) -> str:
    """Runs share a home only if the same Members have a part in them, and they can reach the same files."""
    authors = sorted({item.owner.id for item in foreign if item.owner})
    return hashlib.sha256(repr((workspace, paths, authors)).encode()).hexdigest()[:12]


def _kept_offline(items: Collection[Item], foreign: list[Item]) -> tuple[str, ...]:
    """With the network, a Member's tool could send the caller's files away. So could any tool that their task names."""
    doubted = items if any(isinstance(item.front, Routine) for item in foreign) else foreign
    return tuple(sorted(item.name for item in doubted if isinstance(item.front, Tool) and item.front.network))


def _members_part(ctx: Context, folders: list[str], items: Collection[Item]) -> str | None:
    """Why someone else's run is sandboxed: it would execute, or trust, what a Member can write."""
    if item := next((item for item in items if item.confined), None):
        return f"This runs in a sandbox, because the {item.kind} {item.name} is a Member's and is not promoted."
    if folder := next((folder for folder in folders if bounds.is_open_to_members(ctx, folder)), None):
        return f"This runs in a sandbox, because a Member can write in {folder}."
    return None


async def check(ctx: Context) -> SandboxCheck:
    """Starts a sandbox of the actor's, and looks for the programs that Rota needs in it."""
    sandbox = Sandbox(users.get(ctx.db, ctx.actor.user)["name"], bounds.home_of(ctx))
    needed = any(is_confined(ctx.of(user["id"])) for user in users.listed(ctx.db))
    return {"backend": ctx.settings.sandbox, "problem": await ctx.local.places.problem_of(sandbox), "needed": needed}
