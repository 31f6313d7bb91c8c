"""Another person's run uses a copy of a Member's item, so that its author cannot change it under the run."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace

from rota.library import files
from rota.library.items import Item, digest_of
from rota.service.context import Context
from rota.service.sandboxing import foreign_items
from rota.store import runs


def pinned(ctx: Context, items: Mapping[str, Item]) -> dict[str, Item]:
    """For a run of the actor's. Only the daemon writes a Member's library, and nothing is awaited here."""
    theirs = {item.key: digest_of(item) for item in foreign_items(ctx, items.values())}
    if not theirs:
        return dict(items)
    with files.on_disk():
        _forget_unused(ctx, theirs.values())
        return {**items, **{key: _copy(ctx, items[key], digest) for key, digest in theirs.items()}}


def _copy(ctx: Context, item: Item, digest: str) -> Item:
    """Runs share it, so that a container's mounts stay the same."""
    copy = replace(item, folder=str(ctx.home.pinned / digest / os.path.basename(item.folder)))
    if digest_of(copy) != digest:
        files.create(copy.files, {}, item.files)
    return copy


def _forget_unused(ctx: Context, wanted: Collection[str]) -> None:
    for folder in list(ctx.home.pinned.glob("[!.]*")):
        if folder.name not in wanted and not runs.using(ctx.db, folder.name):
            files.remove(files.Folder(folder))
