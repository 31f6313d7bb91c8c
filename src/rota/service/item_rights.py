"""What the policy is asked about a library item, and where a person's changes to one go."""

from rota.core.errors import Forbidden
from rota.core.library_views import OwnScope
from rota.core.policy import Thing, allows
from rota.library.items import Item
from rota.service.context import Context

GLOBAL = Thing("global")


def thing_of(ctx: Context, item: Item) -> Thing:
    """A project's item was found through a workspace, which this person may use."""
    if item.scope in ("user", "project"):
        return Thing("private", item.owner.id if item.owner else ctx.actor.user)
    return GLOBAL if item.scope == "global" else Thing("native")


def default_scope(ctx: Context) -> OwnScope:
    return "global" if allows(ctx.actor, "change", GLOBAL) else "user"


def in_place(ctx: Context, item: Item) -> bool:
    return allows(ctx.actor, "change", thing_of(ctx, item))


def copied_to(ctx: Context, item: Item) -> OwnScope | None:
    """Where an edit goes, of an item that nobody changes in place."""
    return default_scope(ctx) if thing_of(ctx, item).kind == "native" else None


def can_copy(item: Item) -> bool:
    """Only what everybody shares. A copy of a Member's item would pass for the copier's own, with no review."""
    return item.scope not in ("user", "project")


def require_editable(ctx: Context, item: Item) -> None:
    if not (in_place(ctx, item) or copied_to(ctx, item)):
        raise Forbidden(
            f"Changing the global {item.kind} {item.name!r} needs the rights of an Admin. "
            f"`rota library copy {item.name}` makes one of your own."
        )
