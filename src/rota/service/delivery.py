"""Gets notices to their destinations. A notice is retried under the same id until it is delivered."""

import json
import re
import sys
from datetime import timedelta
from pathlib import Path

from rota.core.errors import Invalid, NotFound, Refused, RotaError, Unavailable
from rota.core.redact import Redactor
from rota.core.times import iso
from rota.core.views import Delivery, Page
from rota.service import access, machine_settings, runs, secrets, stored
from rota.service.context import Context
from rota.store import automations, deliveries, events, notices, users
from rota.store.database import Row
from rota.store.deliveries import Address

_BATCH = 20
_SEND_SECONDS = 120
_LONGEST_WAIT = 1800


def resend(ctx: Context, id: str) -> Page[Delivery]:
    """A notice, or those of a run: to where they went, and to where their automation delivers now."""
    if id.startswith("n_"):
        ids = [id] if (named := notices.get(ctx.db, id)) and access.sees(ctx, named) else []
    else:
        ids = notices.of_run(ctx.db, runs.find(ctx, id)["id"])
    if not (found := [notice for each in ids if (notice := notices.get(ctx.db, each))]):
        raise NotFound(f"{id!r} has no notice to send. A quiet run has none; `rota inbox` lists them.")
    ctx = ctx.for_owner(found[0])
    known = ctx.vault.entries("destination")
    with ctx.db.transaction():
        for notice in found:
            earlier = [delivery["destination"] for delivery in deliveries.of_notices(ctx.db, [notice["id"]])]
            about = notice["automation"]
            present = stored.definition_of(automations.get(ctx.db, about)).deliver if about else []
            if not (names := [name for name in dict.fromkeys(earlier + present) if name in known]):
                raise Refused("It has no destination. Add one with `rota edit NAME --deliver DESTINATION`.")
            for name in names:
                deliveries.request(ctx.db, notice["id"], Address(ctx.actor.user, name), ctx.stamp())
        events.add(ctx.db, ctx.stamp(), "notice", "resent", None, None, owner=ctx.actor.user)
    return {"items": deliveries.of_notices(ctx.db, ids), "next": None}


async def send_due(ctx: Context, to: Address) -> None:
    ctx = ctx.of(to.owner)
    due = deliveries.due(ctx.db, to, ctx.stamp(), _BATCH)
    batch = [_message(ctx, row) for row in due]
    try:
        _, errors = await call_courier(ctx, secrets.value_of(ctx, "destination", to.destination), batch)
    except RotaError as error:
        errors = [error.message] * len(due)
    with ctx.db.transaction():
        for row, error_text in zip(due, errors, strict=False):
            wait = timedelta(seconds=min(2 << min(row["attempts"], 20), _LONGEST_WAIT))
            deliveries.record(ctx.db, row, ctx.stamp(), error_text, iso(ctx.now() + wait))


def _message(ctx: Context, notice: Row) -> dict[str, str]:
    """Whoever reads the machine's alerts may not be a Super Admin, so they get nothing that another person wrote."""
    title, body = notice["title"], notice["body"]
    if notice["owner"] != ctx.actor.user:
        name = users.get(ctx.db, notice["owner"])["name"]
        title, body = f"An automation of {name}'s: {notice['kind']}", f"`rota inbox --user {name}` shows the notice."
    run = f"{url}/runs/" if (url := ctx.settings.public_url) else "Run "  # a link to loopback would lead nowhere
    body += f"\n\n{run}{notice['run']}" if notice["run"] else ""
    return {"id": notice["notice"], "kind": notice["kind"], "title": title, "body": body}


async def call_courier(ctx: Context, url: str, batch: list[dict[str, str]]) -> tuple[str | None, list[str | None]]:
    """The service's name, and the error or None of each notice that was tried."""
    is_fenced = access.is_confined(ctx)
    allowed = json.dumps(machine_settings.current(ctx, {})["fetch_allow"]) if is_fenced else None
    order = json.dumps({"url": url, "notices": batch, "allowed": allowed}).encode() + b"\n"
    done = await ctx.local.program(
        [sys.executable, "-P", "-m", "rota.runners.courier"], Path("/"), order, _SEND_SECONDS
    )
    service, *errors = [json.loads(line) for line in done.stdout.splitlines()] or [None]
    # An error can quote the URL in parts, and a token is one of them.
    hide = Redactor([url, *(part for part in re.split(r"[/:@?&=]", url) if len(part) >= 8)])
    if not done.ok and not service:
        raise Unavailable(hide.shown(f"Apprise failed: {done.stderr}", 500))
    if is_fenced and not service and done.stderr:
        raise Invalid.field("url", hide.shown(done.stderr, 500))
    if len(errors) < len(batch):
        errors.append(done.stderr or "Apprise no longer takes this URL.")
    return service, [error and hide.shown(error, 500) for error in errors]
