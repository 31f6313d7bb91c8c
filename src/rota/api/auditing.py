"""How every route that writes gets into the audit log."""

import contextlib
import functools
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import unquote

import orjson
from fastapi import Request, Response

from rota.api.admission import admission_of
from rota.api.routing import PUBLIC, SENT, Route, context_of
from rota.core.errors import Forbidden, RotaError, Unauthorized
from rota.core.values import snake
from rota.service import audit, credentials, runs, stored
from rota.store import users, workspaces

Call = Callable[[], Awaitable[Response]]

UNAUDITED = {
    *("preview_schedule", "offer_pack", "look_at_invitation", "check_store", "check_sandbox"),  # they change nothing
    *("mark_shown", "mark_read", "mark_seen", "mark_all_seen"),  # they only note what a person has looked at
    "register_workspace",  # most commands do it on their way
    "deliver_webhook",  # no person calls it, and its run is the record
    "call_schedule_tool",  # it records its own actions, as an unattended run calls it without this route
}
_ENTRY = "rota.audit_entry"
_COMMON_SECTIONS = ("users", "sessions", "invitations", "settings", "store", "shutdown", "packs")
_COMMON_ACTIONS = ("add_machine", "remove_machine")


def audited(route: Route) -> Callable[..., Awaitable[Response]]:
    """The route's endpoint. Unless it is named above, all is recorded but bad input and what is not found."""
    endpoint = route.endpoint()
    if route.method == "GET" or route.rule.admits_workers or route.handler.__name__ in UNAUDITED:
        return endpoint
    record = _record_sign_in if route.rule is PUBLIC else _record

    @functools.wraps(endpoint)
    async def respond(request: Request, **arguments: object) -> Response:
        ctx, call = context_of(request), functools.partial(endpoint, request=request, **arguments)
        if not (audit.is_kept(ctx) or route.handler.__name__ == "add_user"):  # which makes the first entry
            return await call()
        entry = audit.Entry(ctx, route.handler.__name__, admission_of(request).address(request.scope))
        return await record(entry, route, request, arguments, call)

    return respond


def entry_of(request: Request) -> audit.Entry:
    """Of a sign-in. With one person there is none, and this one writes nothing."""
    entry: audit.Entry = request.scope.get(_ENTRY) or audit.Entry(context_of(request), "sign_in")
    return entry


async def _record(
    entry: audit.Entry, route: Route, request: Request, arguments: dict[str, Any], call: Call
) -> Response:
    ctx, section = context_of(request), route.path.split("/")[1]
    facts, common = (
        _asked(route, request, arguments),
        section in _COMMON_SECTIONS or route.handler.__name__ in _COMMON_ACTIONS,
    )
    entry.begin(facts, common)
    try:
        response = await call()
    except (Forbidden, Unauthorized):
        entry.write(ctx.actor, facts, common, refused=True)
        raise
    except RotaError as error:
        if error.http_status < 500:  # after other failures, such as a machine that stopped answering, it may be done
            entry.withdraw()
        raise
    facts = _answered(route, request, facts, response)
    entry.write(ctx.actor, facts, common or (section == "library" and facts.get("scope") == "global"))
    return response


async def _record_sign_in(entry: audit.Entry, route: Route, request: Request, _: object, call: Call) -> Response:
    """It may be a stranger. So the entry begins once their proof holds, or for wrong passwords, which are limited."""
    db, request.scope[_ENTRY] = context_of(request).db, entry
    try:
        response = await call()
    except Unauthorized:
        if (sent := _sent(request)).get("name") and sent.get("password"):
            user = users.named(db, str(sent["name"]).strip())  # what is no name may be a password in the wrong field
            facts = {"name": user["name"], "owner": user["name"]} if user else {"name": "an unknown name"}
            entry.write(None, facts, common=True, refused=True)
        raise
    session = orjson.loads(response.body)
    user = users.named(db, session["user"])
    entry.write(
        credentials.actor_of(user) if user else None, {key: session[key] for key in ("label", "id")}, common=True
    )
    return response


def _sent(request: Request) -> dict[str, Any]:
    return {snake(key): value for key, value in request.scope.get(SENT, {}).items()}


def _asked(route: Route, request: Request, arguments: dict[str, Any]) -> dict[str, Any]:
    """Without an answer, only the path is known to be safe to keep. It also tells whose thing it is about."""
    ctx = context_of(request)
    facts: dict[str, Any] = {key: unquote(value) for key, value in request.path_params.items()}
    if "hooks/" in facts.get("path", ""):  # on another machine; the rest of it is a webhook's key
        facts["path"] = "hooks"
    with contextlib.suppress(RotaError):
        if isinstance(ref := arguments.get("ref"), stored.Ref):
            row = stored.find(ctx, ref)
            facts |= {"name": row["name"], "workspace": row["workspace"]}
        elif route.path.startswith("/runs/{id}"):
            facts["workspace"] = runs.find(ctx, facts["id"])["workspace"]
    return facts


def _answered(route: Route, request: Request, asked: dict[str, Any], response: Response) -> dict[str, Any]:
    if "{path:path}" in route.path:  # the answer is another machine's
        return {**asked, "status": response.status_code}
    sent, is_json = _sent(request), response.media_type == "application/json"
    facts = {**sent, "owner": None, **asked, **(orjson.loads(response.body) if is_json else {})}
    facts["keys"] = [key for key in sent if key != "expected_revision"] if route.method == "PATCH" else None
    db = context_of(request).db
    if route.path.startswith("/workspaces/{id}") and (workspace := workspaces.get(db, request.path_params["id"])):
        facts |= {"path": workspace["path"], "workspace": workspace["id"], "user": facts.pop("name", None)}
    if route.path.endswith("/promote"):  # it is nobody's now, and its author should see who moved it
        facts["owner"] = facts.get("author")
    if route.path.startswith(("/users", "/tokens", "/sessions")):
        facts["owner"] = facts.get("user") or facts.get("name")
    return facts
