"""Takes a webhook's deliveries. Whoever sends one is a stranger, so a refusal tells nothing of this machine."""

import hashlib
from collections.abc import Mapping
from datetime import datetime
from math import ceil
from secrets import token_urlsafe
from typing import Any

from typing_extensions import TypedDict

from rota.core import limits, payloads
from rota.core.definition import Definition
from rota.core.errors import Invalid, NotFound, Refused, RotaError, TooMany, Unauthorized, Unavailable
from rota.core.inputs import read_inputs
from rota.core.views import Automation
from rota.service import access, occurrences, secrets, shelves, showing, stored, telling
from rota.service.context import Context
from rota.store import automations, restored, runs
from rota.store.database import Row, new_id

_MINUTE = 60


class Receipt(TypedDict):
    run: str | None  # none for a ping
    duplicate: bool


def find(ctx: Context, key: str) -> Row:
    if not (automation := automations.with_webhook_key(ctx.db, key)):
        raise Unauthorized("No webhook has this key. `rota show NAME` prints an automation's present URL.")
    return automation


def deliver(ctx: Context, key: str, headers: Mapping[str, str], content: bytes) -> Receipt:
    """The run is stored when this returns. `headers` has its names in lower case."""
    automation = find(ctx, key)
    ctx = ctx.for_owner(automation)
    try:
        definition = stored.definition_of(automation)
        secret = definition.webhook_secret and secrets.value_of(ctx, "secret", definition.webhook_secret)
    except (Invalid, NotFound, Refused) as error:
        raise _broken(ctx, automation, error) from None
    if secret and not payloads.is_signed(content, headers.get("x-hub-signature-256", ""), secret):
        raise Unauthorized("X-Hub-Signature-256 is missing, or is not `sha256=` and the body's HMAC under the secret.")
    if headers.get("x-github-event") == "ping":
        return {"run": None, "duplicate": False}

    delivery = headers.get("idempotency-key") or headers.get("x-github-delivery")
    occurrence = hashlib.sha256(delivery.encode()).hexdigest() if delivery else new_id()
    same = ctx.db, automation["id"], occurrences.occurrence_of("webhook", occurrence)
    if earlier := runs.of_occurrence(*same) or restored.forgotten_run(*same):
        return {"run": earlier, "duplicate": True}
    if not occurrences.listens(automation):
        raise Refused("This webhook's automation is not enabled, so the delivery was not kept. `rota enable` does it.")
    _require_room(ctx, automation)
    # Some senders quote the URL that they call, and an agent may read the body.
    body = payloads.read_payload(content.replace(key.encode(), b"REDACTED"), headers.get("content-type", ""))
    inputs = _inputs(ctx, automation, definition, body if isinstance(body, dict) else {})
    event = {"body": body, "type": headers.get("x-github-event"), "delivery": delivery}
    with ctx.db.transaction():
        run = occurrences.enqueue(ctx, automation, "webhook", occurrence, event, inputs)
    assert run
    return {"run": run["id"], "duplicate": False}


def _inputs(ctx: Context, automation: Row, definition: Definition, body: Mapping[str, Any]) -> dict[str, Any]:
    try:
        declared = shelves.inputs_of(ctx, definition)
    except Invalid as error:
        raise _broken(ctx, automation, error) from None
    return read_inputs(declared, {name: body.get(name) for name in declared})


def _require_room(ctx: Context, automation: Row) -> None:
    if not occurrences.room(ctx, automation):
        error = TooMany.for_now(f"{limits.QUEUED_EVENTS:,} runs wait already.", _MINUTE)
    elif (first := runs.nth_latest_delivery(ctx.db, automation["id"], limits.DELIVERIES_A_MINUTE)) and (
        0 <= (age := (ctx.now() - datetime.fromisoformat(first)).total_seconds()) < _MINUTE
    ):
        error = TooMany.for_now(f"The limit is {limits.DELIVERIES_A_MINUTE} deliveries a minute.", ceil(_MINUTE - age))
    else:
        return
    _tell(ctx, automation, error)
    raise error


def _broken(ctx: Context, automation: Row, cause: RotaError) -> Unavailable:
    _tell(ctx, automation, cause)
    return Unavailable("This webhook's automation is broken, so the delivery was not kept. Its owner has been told.")


def _tell(ctx: Context, automation: Row, cause: RotaError) -> None:
    """Once a day, since many senders never try again, and show nobody the answer."""
    once = f"refusing:{automation['id']}:{ctx.stamp()[:10]}:{cause.code}"
    with ctx.db.transaction():
        telling.tell(
            ctx, automation, "failure", f"{automation['name']} is refusing deliveries", cause.message, once=once
        )


def replace_key(ctx: Context, automation: Row) -> Automation:
    access.require_person(ctx, "replace a webhook's URL")
    if automation["listens"] != "webhook":
        raise Refused(f"{automation['name']!r} has no webhook. `webhook: true` gives it one.")
    with ctx.db.transaction():
        automations.change(ctx.db, automation["id"], "edited", ctx.stamp(), webhook_key=token_urlsafe(24))
    return showing.current(ctx, automation["id"])
