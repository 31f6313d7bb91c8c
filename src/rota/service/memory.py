"""Reading and editing what an automation remembers."""

from rota.core.views import Memory
from rota.service import stored
from rota.service.context import Context
from rota.service.stored import Ref
from rota.store import carried, events


def read(ctx: Context, ref: Ref) -> Memory:
    return {"text": carried.memory(ctx.db, stored.find(ctx, ref)["id"])}


def write(ctx: Context, ref: Ref, text: str) -> Memory:
    """Memory is data, not behaviour: editing it needs no new test."""
    row = stored.find(ctx, ref)
    with ctx.db.transaction():
        carried.remember(ctx.db, row["id"], ctx.for_owner(row).vault.redactor.scrub(text))
        events.add(ctx.db, ctx.stamp(), "automation", "remembered", row["workspace"], row["id"])
    return read(ctx, Ref(row["id"]))
