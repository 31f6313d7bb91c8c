"""Showing, installing, updating and removing packs of library items."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from rota.core import limits
from rota.core.errors import Conflict, Invalid, NotFound
from rota.core.library_views import OfferedItem, Pack, PackOffer
from rota.core.policy import MACHINE
from rota.library import diffs, files, packs
from rota.library.items import Item
from rota.library.scopes import Library
from rota.library.shelf import Shelf
from rota.runners import pack_source
from rota.service import browsing, drafts, item_checks, item_views
from rota.service.access import require, require_person
from rota.service.context import Context
from rota.service.item_rights import GLOBAL


@dataclass(frozen=True)
class Source:
    url: str
    ref: str | None
    name: str | None


@contextlib.asynccontextmanager
async def _fetched(ctx: Context, source: Source) -> AsyncIterator[tuple[Pack, list[Item], Path]]:
    require_person(ctx, "install a pack")
    require(ctx, "use", MACHINE)  # git runs on the host, with the daemon account's keys
    with files.on_disk(), files.scratch(ctx.home.packs) as aside, files.scratch(ctx.home.packs) as tree:
        commit, tag = await pack_source.fetch(ctx.local, source.url, source.ref, aside, tree)
        manifest = packs.manifest_in(tree)
        items = await asyncio.to_thread(packs.items_of, Library(ctx.home), tree)
        if not items:
            raise Invalid(f"{source.url} holds no items. A pack has them in skills/, tools/, tasks/ or workflows/.")
        pack: Pack = {
            "name": packs.checked_name(source.name or manifest.name or packs.name_from(source.url)),
            "description": manifest.description,
            "version": manifest.version or tag,
            "source": source.url,
            "ref": source.ref,
            "commit": commit,
            "installed_at": None,
            "items": [item.key for item in items],
        }
        folder = ctx.home.packs / pack["name"]
        present = packs.recorded(folder)
        if folder.exists() and (not present or present["source"] != source.url):
            origin = present["source"] if present else "elsewhere"
            raise Conflict(f"{pack['name']} is installed already, from {origin}. Uninstall it, or give another name.")
        yield pack, items, tree


def _offered(item: Item, pack: Pack, shelf: Shelf, tree: Path) -> OfferedItem:
    front, notes = item.front, []
    if item.problem:
        notes.append(f"Broken: {item.problem.replace(f'{tree}/', '')}")
    notes += item_checks.powers(item)
    for other in shelf.named(item.kind).get(item.name, []):
        if (place := item_views.place_of(other)) != pack["name"]:
            wins = other.scope == "native" or (other.scope == "pack" and pack["name"].split("/") < place.split("/"))
            notes.append(f"It {'takes the place of' if wins else 'is shadowed by'} the {place} {item.kind}.")
    return {"kind": item.kind, "name": item.name, "description": front.description if front else None, "notes": notes}


def _diff(installed: Path, tree: Path) -> str:
    changes = diffs.changes_between(old := files.Folder(installed), files.Folder(tree))
    diff = diffs.unified(old.content, {name: content for name, content in changes.items() if name != packs.RECORD})
    if len(diff) > limits.DIFF_CHARS:
        return f"{diff[: limits.DIFF_CHARS]}\nThe rest is too long to show. Read it in the repository."
    return diff


async def offer(ctx: Context, source: Source) -> PackOffer:
    """Keeps nothing."""
    async with _fetched(ctx, source) as (pack, items, tree):
        shelf, folder = await browsing.read_shelf(ctx, None), ctx.home.packs / pack["name"]
        return {
            "pack": pack,
            "installed": packs.recorded(folder),
            "items": [_offered(item, pack, shelf, tree) for item in items],
            "diff": await asyncio.to_thread(_diff, folder, tree),
        }


async def install(ctx: Context, source: Source, commit: str) -> Pack:
    """`commit` is the one that the person was shown."""
    async with _fetched(ctx, source) as (pack, _, tree):
        if pack["commit"] != commit:
            raise Conflict(f"{source.url} has moved on to {pack['commit'][:12]} since it was shown. Look at it again.")
        pack["installed_at"] = ctx.stamp()
        (tree / packs.RECORD).write_text(json.dumps(pack, indent=2))
        folder = ctx.home.packs / pack["name"]
        with files.scratch(folder.parent) as aside:
            if folder.exists():
                folder.rename(aside / "old")
            tree.rename(folder)
    return pack


async def uninstall(ctx: Context, name: str) -> Pack:
    require_person(ctx, "remove a pack")
    require(ctx, "change", GLOBAL)
    folder = ctx.home.packs / packs.checked_name(name)
    if not (pack := packs.recorded(folder)):
        raise NotFound(f"No pack {name!r} is installed. `rota library packs` lists them.")
    for item in await asyncio.to_thread(packs.items_of, ctx.library, folder):
        await drafts.discard_all(ctx, item)
    with files.on_disk():
        files.remove(files.Folder(folder))
    with contextlib.suppress(OSError):  # the publisher has other packs
        folder.parent.rmdir()
    return pack
