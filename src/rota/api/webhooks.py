"""Routes for webhooks."""

from fastapi import Request

from rota.api.routing import PUBLIC, USERS, Named, Routes, context_of
from rota.core import limits
from rota.core.views import Automation
from rota.request_body import read_content
from rota.service import projects, webhooks

HOOKS = "/hooks/"  # what is under it needs no token

route = Routes()


@route("POST", HOOKS + "{key}", PUBLIC, 202)
async def deliver_webhook(request: Request, key: str) -> webhooks.Receipt:
    """Needs no token: the key is the secret. The run is stored before the answer."""
    webhooks.find(ctx := context_of(request), key)  # nothing is read from a caller who lacks the key
    return webhooks.deliver(ctx, key, request.headers, await read_content(request, limits.WEBHOOK_BYTES))


@route("POST", "/automations/{name}/webhook-key", USERS)
async def replace_webhook_key(request: Request, ref: Named) -> Automation:
    """Gives it a new `webhook_url`. The old one stops working at once."""
    return webhooks.replace_key(ctx := context_of(request), projects.find(ctx, ref))
