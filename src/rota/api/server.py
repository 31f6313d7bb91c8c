"""The API as an ASGI application: who may call it, its routes, and its errors."""

import logging
from dataclasses import replace
from functools import cache, partial
from typing import Any
from urllib.parse import unquote

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import compile_path
from starlette.types import Receive, Scope, Send

from rota import __version__
from rota.api import (
    account,
    agents,
    allowances,
    audit,
    automations,
    daemon,
    fleet,
    imports,
    library,
    machines,
    notices,
    overview,
    people,
    reviews,
    runs,
    secrets,
    sessions,
    tools,
    webhooks,
)
from rota.api.admission import Admission
from rota.api.auditing import audited
from rota.api.routing import PUBLIC, Route, context_of, json_response
from rota.api.unused import hidden
from rota.core.errors import Invalid, NotFound, RotaError, TooMany
from rota.core.redact import clean
from rota.core.validation import invalid
from rota.core.views import Failure
from rota.daemon.engine import Engine

log = logging.getLogger(__name__)

PREFIX = "/api/v1"
METRICS = "/metrics"  # where Prometheus looks by default
_MODULES = (
    daemon,
    automations,
    runs,
    overview,
    notices,
    secrets,
    agents,
    imports,
    tools,
    library,
    reviews,
    allowances,
    webhooks,
    people,
    account,
    sessions,
    audit,
    machines,
    fleet,
)
ROUTES: list[Route] = [route for module in _MODULES for route in module.route.all]


def _failure(error: RotaError, status: int | None = None) -> Response:
    body: Failure = {"code": error.code, "message": clean(error.message), "problems": error.problems}
    response = json_response(body, status or error.http_status)
    if isinstance(error, TooMany):
        response.headers["Retry-After"] = str(error.seconds)
    return response


async def _on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RotaError):
        return _failure(error)
    if isinstance(error, RequestValidationError):
        try:  # parameters are read first, but one who may not call the route is told that instead
            request.scope["rota.route"].rule.require(context_of(request))
        except RotaError as refusal:
            return _failure(refusal)
        return _failure(invalid([{**finding, "loc": finding["loc"][1:]} for finding in error.errors()]))
    if isinstance(error, HTTPException):
        kind = NotFound if error.status_code == 404 else Invalid  # a client knows an error by its code
        response = _failure(kind(f"{error.detail}. {PREFIX}/openapi.json describes the API."), error.status_code)
        response.headers.update(error.headers or {})
        return response
    return _failure(RotaError(f"Rota itself failed ({type(error).__name__}). The daemon's log has more."))


@cache
def openapi() -> dict[str, Any]:
    """From an application of its own: building every schema would add a third to the daemon's start."""
    app = FastAPI(title="Rota", version=__version__)
    schemas: dict[str, Any] = {}
    for route in ROUTES:
        extra: dict[str, Any] = {"security": [] if route.rule is PUBLIC else [{"token": []}], "x-rule": route.rule.name}
        if route.takes:
            schema = route.takes.model_json_schema(ref_template="#/components/schemas/{model}Input")
            schemas |= {f"{name}Input": nested for name, nested in schema.pop("$defs", {}).items()}
            extra["requestBody"] = {"content": {"application/json": {"schema": schema}}}
        app.add_api_route(
            PREFIX + route.path,
            route.handler,
            methods=[route.method],
            status_code=route.status,
            operation_id=route.handler.__name__,
            responses={"default": {"model": Failure, "description": "An error"}},
            openapi_extra=extra,
        )
    document = app.openapi()
    document["components"]["schemas"] |= schemas
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return document


@cache
def _app_for(*routes: Route) -> FastAPI:
    """Made at its first request: making every route would add a sixth to the daemon's start."""
    errors = (RotaError, RequestValidationError, HTTPException, Exception)
    app = FastAPI(openapi_url=None, redirect_slashes=False, exception_handlers=dict.fromkeys(errors, _on_error))
    with hidden("pydantic.v1"):  # it would load all of that, only to see that no parameter is a model of it
        for route in routes:
            app.add_api_route(PREFIX + route.path, audited(route), methods=[route.method], response_model=None)
    if not routes:
        app.add_route(f"{PREFIX}/openapi.json", lambda request: json_response(openapi()))
    return app


class Api:
    def __init__(self, engine: Engine, token: str, socket_path: str) -> None:
        self._engine, self._admission = engine, Admission(engine.ctx, token, socket_path)
        self._patterns = [(route, compile_path(PREFIX + route.path)[0]) for route in ROUTES]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A name can hold a slash, so slashes and percent signs stay encoded until the route has been chosen.
        parts = (unquote(part) for part in scope["raw_path"].decode("latin-1").split("/"))
        path = "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)
        path = PREFIX + METRICS if path == METRICS else path
        # A script that pages sends `cursor=` the first time.
        query = b"&".join(part for part in scope["query_string"].split(b"&") if part not in (b"cursor=", b"limit="))
        try:
            await self._serve({**scope, "path": path, "query_string": query}, receive, send)
        except RotaError as error:
            await _failure(error)(scope, receive, send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, path = scope["method"], scope["path"]
        route = next((one for one, pattern in self._patterns if one.method == method and pattern.match(path)), None)
        is_public = route.rule is PUBLIC if route else path.startswith(PREFIX + webhooks.HOOKS)
        caller = self._admission.caller(scope, route, is_public)
        ctx = replace(self._engine.ctx, actor=caller.actor) if caller else self._engine.ctx
        ours = {"context": ctx, "engine": self._engine, "caller": caller, "route": route, "admission": self._admission}
        # With no route, those for other methods give the 405.
        app = _app_for(route) if route else _app_for(*(one for one, pattern in self._patterns if pattern.match(path)))
        respond = partial(app, {**scope, **{f"rota.{key}": value for key, value in ours.items()}}, receive)
        if caller and caller.credential:
            await self._admission.serve(caller, method == "GET", respond, send)
        else:
            await respond(send)
