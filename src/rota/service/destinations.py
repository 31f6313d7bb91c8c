"""The named URLs that notices go to."""

from typing import cast

from rota.core.errors import Conflict, Invalid, Refused, Unavailable
from rota.core.views import Destination, Page
from rota.service import secrets
from rota.service.context import Context
from rota.service.delivery import call_courier
from rota.store import deliveries, events, users
from rota.store.database import new_id
from rota.store.deliveries import Address


def listed(ctx: Context) -> Page[Destination]:
    entries = ctx.vault.entries("destination")
    items = [{**item, "service": entries[item["name"]].label} for item in secrets.listed(ctx, "destination")["items"]]
    return {"items": cast(list[Destination], items), "next": None}


def _find(ctx: Context, name: str) -> Destination:
    return cast(
        Destination, {**secrets.find(ctx, "destination", name), "service": ctx.vault.entries("destination")[name].label}
    )


async def put(ctx: Context, name: str, url: str) -> Destination:
    service, _ = await call_courier(ctx, url, [])
    if not service:
        raise Invalid.field(
            "url",
            "is not a URL that Apprise can send to. It looks like slack://TOKEN_A/TOKEN_B/TOKEN_C, "
            "tgram://BOT_TOKEN/CHAT_ID, mailtos://USER:PASSWORD@HOST, ntfy://TOPIC or, for a webhook, "
            "jsons://HOST/PATH in place of https:// and json:// in place of http://",
        )
    for other in ctx.vault.entries("destination"):
        if other != name and other.casefold() == name.casefold():  # deliveries ignore case, and would mix the two
            raise Conflict(f"There is a destination {other!r}. Use that spelling to replace it, or another name.")
    with ctx.db.transaction():
        ctx.vault.put("destination", name, url, ctx.stamp(), label=service)
        # A mended URL should not wait out the old one's back-off.
        deliveries.hasten(ctx.db, Address(ctx.actor.user, name), ctx.stamp())
        events.add(ctx.db, ctx.stamp(), "notice", "resent", None, None, owner=ctx.actor.user)
    return _find(ctx, name)


def remove(ctx: Context, name: str) -> Destination:
    found = _find(ctx, name)
    if name in ctx.settings.alerts and ctx.actor.user == users.FIRST:
        raise Refused(f"{name!r} is in use. First take it out of the `alerts` setting, and restart the daemon.")
    with ctx.db.transaction():
        secrets.remove(ctx, name, "destination")
        deliveries.abandon(ctx.db, Address(ctx.actor.user, name), "The destination was removed.")
    return found


async def try_out(ctx: Context, name: str) -> Destination:
    notice = {
        "id": new_id("n_"),
        "kind": "trial",
        "title": "A trial from Rota",
        "body": f"The destination {name} works.",
    }
    _, errors = await call_courier(ctx, secrets.value_of(ctx, "destination", name), [notice])
    if errors[0]:
        raise Unavailable(f"Could not send to {name!r}: {errors[0]}")
    return _find(ctx, name)
