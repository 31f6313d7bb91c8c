"""Creating, changing and removing library items. Only a person may."""

import os
from pathlib import Path

from rota.core import limits
from rota.core.errors import Conflict, Invalid, Refused
from rota.core.items import MODELS
from rota.core.library_views import ItemDetail, ItemRef, OwnScope
from rota.core.validation import checked
from rota.core.views import ItemKind
from rota.disk import Disk
from rota.library import files
from rota.library.items import MAIN_FILES, Item, Place, plain_name, read_item
from rota.library.scopes import KINDS
from rota.library.shelf import Shelf, trust_mark
from rota.library.starters import starter
from rota.service import browsing, item_rights, item_views, workspaces
from rota.service.access import require, require_person
from rota.service.context import Context
from rota.service.item_rights import GLOBAL
from rota.store import reviews, trust, users

TWINS: dict[ItemKind, ItemKind] = {"task": "workflow", "workflow": "task"}  # `uses` names both


def _add(
    ctx: Context,
    shelf: Shelf,
    ref: ItemRef,
    scope: OwnScope,
    changes: files.Changes,
    source: Item | None = None,
) -> ItemRef:
    if scope == "global":
        require(ctx, "change", GLOBAL)
    if scope == "project" and (problem := workspaces.unusable(workspaces.path_of(ctx, ref.workspace))):
        raise Invalid.field("workspace", problem)
    place = ctx.library.place(ref.kind, scope, shelf.outlook)
    folder = Path(place.folder, ref.name)
    if scope == "project":
        _require_in_project(ctx, ref.workspace, folder)
    if os.path.lexists(folder) or any(item.scope == scope for item in shelf.namesakes(ref.kind, ref.name)):
        hint = "Edit that copy, or remove it." if source else "Edit it, or choose another name."
        raise Conflict(f"There is already a {scope} {ref.kind} {ref.name!r}. {hint}")
    if place.confined:
        places = {kind: ctx.library.place(kind, scope, shelf.outlook) for kind in KINDS}
        if sum(len(ctx.library.items_in(*pair)) for pair in places.items()) >= limits.MEMBER_ITEMS:
            raise Refused(f"The {scope} scope is full; the limit is {limits.MEMBER_ITEMS} items.")
    with files.on_disk():
        files.create(files.Folder(folder, Disk(guarded=place.confined)), changes, source.files if source else None)
    written = _written(ctx, ref.kind, place, str(folder), ref.workspace, trusted=True)
    if scope == "global":
        reviews.forget_promotion(ctx.db, f"{ref.kind}:{ref.name}")  # of one that was removed behind Rota's back
    return written


def _require_in_project(ctx: Context, workspace: str | None, folder: Path) -> None:
    """A repository can ship a link to anywhere. Where it leads is not for everybody to learn."""
    if not Path(os.path.realpath(folder)).is_relative_to(workspaces.path_of(ctx, workspace)):
        raise Refused(f"{folder} leads out of the project, so Rota does not change it.")


async def create(
    ctx: Context,
    kind: ItemKind,
    name: str,
    scope: OwnScope | None,
    workspace: str | None,
    description: str | None,
    language: str,
) -> ItemDetail:
    require_person(ctx, "add to the library")
    name = plain_name(kind, name)
    checked(MODELS["tool" if kind == "tool" else "skill"], {"name": name, "description": "A name to check."})
    shelf = await browsing.read_shelf(ctx, workspace)
    if kind in TWINS and shelf.namesakes(TWINS[kind], name):
        raise Conflict(f"There is a {TWINS[kind]} {name!r}, and `uses` could not tell the two apart. Choose another.")
    first = starter(kind, name, users.get(ctx.db, ctx.actor.user)["name"], description, language)
    ref = _add(ctx, shelf, ItemRef(kind, name, workspace), scope or item_rights.default_scope(ctx), first)
    return await browsing.show(ctx, ref)


async def copy(ctx: Context, ref: ItemRef) -> ItemDetail:
    """To the user scope."""
    require_person(ctx, "add to the library")
    item, shelf = await browsing.find(ctx, ref)
    if not item_rights.can_copy(item):
        raise Refused(f"Only an item that everybody shares can be copied, and this {item.kind} is a {item.scope} one.")
    return await browsing.show(ctx, _add(ctx, shelf, ItemRef(item.kind, item.name, ref.workspace), "user", {}, item))


def _written(ctx: Context, kind: ItemKind, place: Place, folder: str, workspace: str | None, trusted: bool) -> ItemRef:
    """Its name may be another now."""
    item = read_item(kind, place.scope, folder, place.owner, place.confined)
    if trusted and item.scope == "project":
        with ctx.db.transaction():
            trust.add(ctx.db, workspace or "", {item.key: trust_mark(item)})
    return item_views.ref_to(ctx, item, workspace)


def write(ctx: Context, item: Item, shelf: Shelf, workspace: str | None, changes: files.Changes) -> ItemRef:
    """Nothing is awaited, so no other request comes between the caller's check for a stale edit and this."""
    item_rights.require_editable(ctx, item)
    if changes.get(MAIN_FILES[item.kind], b"") is None:
        raise Invalid(f"A {item.kind} needs its {MAIN_FILES[item.kind]}. `rota library rm` removes the whole item.")
    if scope := item_rights.copied_to(ctx, item):
        return _add(ctx, shelf, ItemRef(item.kind, item.name, workspace), scope, changes, item)
    trusted = shelf.is_trusted(item)
    if item.scope == "project":
        _require_in_project(ctx, workspace, Path(item.folder))
    with files.on_disk():
        files.apply(item.files, changes)
    return _written(
        ctx, item.kind, ctx.library.place(item.kind, item.scope, shelf.outlook), item.folder, workspace, trusted
    )


async def edit(ctx: Context, ref: ItemRef, expected_digest: str, texts: dict[str, str | None]) -> ItemDetail:
    """It is saved even if that breaks it, so that no work is lost. The answer has the problems."""
    require_person(ctx, "change the library")
    item, shelf = await browsing.find(ctx, ref)
    item_rights.require_editable(ctx, item)
    if browsing.content_digest(item) != expected_digest:
        raise Conflict(f"The {item.kind} {item.name!r} has changed since you opened it. Look again first.")
    changes = {name: None if text is None else text.encode() for name, text in texts.items()}
    return await browsing.show(ctx, write(ctx, item, shelf, ref.workspace, changes), next(iter(texts), None))


def require_removable(ctx: Context, item: Item, workspace: str | None) -> None:
    require_person(ctx, "remove from the library")
    why = {
        "native": "comes with Rota. One of yours with the same name is used in its place",
        "pack": f"belongs to a pack. `rota library uninstall {item_views.pack_of(item)}` removes that",
        "path": f"is in PI_TOOLS_DIRS, whose folders Rota only reads: {item.folder}",
    }.get(item.scope)
    if why:
        raise Refused(f"The {item.kind} {item.name!r} {why}.")
    require(ctx, "change", item_rights.thing_of(ctx, item))
    if item.scope == "project":
        _require_in_project(ctx, workspace, Path(item.folder).parent)


def remove(ctx: Context, item: Item) -> None:
    with files.on_disk():
        files.remove(item.files)
    with ctx.db.transaction():
        if item.owner:
            reviews.forget(ctx.db, item.owner.id, item.key)
        elif item.scope == "global":
            reviews.forget_promotion(ctx.db, item.key)
