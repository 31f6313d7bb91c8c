"""The library as a workspace sees it, and definitions expanded against it."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import cast

from rota.core.definition import Definition
from rota.core.errors import Invalid
from rota.core.expansion import expand
from rota.core.graph import Graph
from rota.core.inputs import Input
from rota.core.policy import EVERYONES, MACHINE, allows
from rota.core.views import ItemKind
from rota.library.items import Person, digest_of
from rota.library.scopes import Outlook, Reading
from rota.library.shelf import Shelf
from rota.service.bounds import is_open_to_members
from rota.service.context import Context
from rota.service.credentials import actor_of
from rota.store import trust, users, workspaces
from rota.store.database import Row


def person_of(row: Row) -> Person:
    actor = actor_of(row)
    return Person(row["id"], row["name"], not allows(actor, "use", MACHINE), allows(actor, "use", EVERYONES))


def _outlook(ctx: Context, user: Row) -> Outlook:
    person = person_of(user)
    listed = "" if person.confined else ctx.local.login.latest.get("PI_TOOLS_DIRS", "")  # the daemon account's own
    return Outlook(
        person, tool_folders=[os.path.abspath(os.path.expanduser(each)) for each in listed.split(":") if each]
    )


def shelf_of(ctx: Context, workspace: str | None, reading: Reading | None = None, *, eager: bool = False) -> Shelf:
    """As `ctx.actor` sees it: for an automation or a run, give `ctx.of(its owner)`. No workspace, no project items.

    Many shelves are quicker with one `reading`. An `eager` one needs the store no more, so threads may ask it.
    """
    outlook = _outlook(ctx, users.get(ctx.db, ctx.actor.user))
    if workspace and (place := workspaces.get(ctx.db, workspace)):
        outlook = replace(outlook, project=place["path"], project_is_confined=is_open_to_members(ctx, place["path"]))
    trusted = cache(lambda: trust.digests(ctx.db, workspace or ""))
    everybody = cache(lambda: {row["name"].lower(): _outlook(ctx, row) for row in users.listed(ctx.db)})
    if eager:
        trusted()
        if outlook.person.sees_all:
            everybody()
    return Shelf(reading or Reading(ctx.library), outlook, trusted, everybody)


def shelf_for(ctx: Context, definition: Definition) -> Shelf:
    shelf = shelf_of(ctx, definition.workspace)
    shelf.offered_secrets = definition.secrets
    return shelf


def graph_of(ctx: Context, definition: Definition) -> tuple[Graph, Shelf]:
    shelf = shelf_for(ctx, definition)
    return expand(definition, shelf), shelf


def inputs_of(ctx: Context, definition: Definition) -> Mapping[str, Input]:
    """What a run may be given: the definition's own inputs, and those of its item that `with` leaves open."""
    return graph_of(ctx, definition)[0].inputs if definition.uses or definition.tool else definition.inputs


def changed(shelf: Shelf, digests: Mapping[str, str]) -> str | None:
    """The first of these items that is no longer what it was, in words."""
    for key, digest in digests.items():
        kind, _, name = key.partition(":")
        item = shelf.winner(cast(ItemKind, kind), name)
        try:
            if not item or digest_of(item) != digest:
                return f"The {kind} {name} {'has changed' if item else 'is gone, or is no longer trusted'}."
        except Invalid as error:
            return f"The {kind} {name} cannot be used: {error.message}."
    return None
