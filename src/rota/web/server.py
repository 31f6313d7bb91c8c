"""The dashboard as an ASGI application: who may see it, its routes, and its errors."""

from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, ImmutableMultiDict, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from rota.core import limits
from rota.core.errors import Forbidden, RotaError, Unreachable
from rota.core.origin import check_origin
from rota.home import Home
from rota.request_body import media_type, read_content
from rota.runners.runtime import Runtime
from rota.settings import Settings
from rota.web import forwarded
from rota.web.assets import Assets
from rota.web.compiled import CompiledTemplates
from rota.web.pages import (
    account,
    audit,
    automations,
    connections,
    door,
    editor,
    frame,
    library,
    library_packs,
    library_review,
    library_settings,
    machines,
    notices,
    overview,
    people,
    projects,
    runs,
    shares,
    starting,
    workers,
)
from rota.web.rendering import templates
from rota.web.signin import Signer, same
from rota.web.visit import Handler, Pages, Site, Visit

_MODULES = (
    door,
    frame,
    overview,
    editor,
    starting,
    projects,
    automations,
    runs,
    notices,
    connections,
    library_packs,
    library_settings,
    library_review,
    library,
    machines,
    workers,
    account,
    people,
    shares,
    audit,
)
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # with no-referrer, a browser sends our own forms with `Origin: null`
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Dashboard:
    def __init__(self, daemon: Home | str, token: str, settings: Settings, label: str | None = None) -> None:
        templates.bytecode_cache = CompiledTemplates(settings.cache_dir)
        self._site = Site(daemon, settings, Signer(token), Assets(Runtime(settings).browser_libraries), label)
        routes = [
            Route(path, self._endpoint(handler, module.page), methods=[method])
            for module in _MODULES
            for method, path, handler in module.page.all
        ]
        errors = (RotaError, HTTPException, Exception)
        self._app = Starlette(routes=routes, exception_handlers=dict.fromkeys(errors, self._on_error))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                sent = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    sent.setdefault(name, value)
            await send(message)

        headers = Headers(scope=scope)
        try:
            check_origin(headers.get("host", ""), headers.get("origin"), self._site.settings.served_hosts)
        except Forbidden as error:
            await PlainTextResponse(error.message, error.http_status)(scope, receive, send_guarded)
        else:
            await self._app(scope, receive, send_guarded)

    def close(self) -> None:
        """Ends the open streams, which would hold up a shutdown."""
        self._site.streams.close()

    def _endpoint(self, handler: Handler, pages: Pages) -> Callable[[Request], Awaitable[Response]]:
        public = pages.public

        async def respond(request: Request) -> Response:
            visit = Visit(self._site, request, pages.forwards and not public)
            if not (public or await run_in_threadpool(lambda: bool(visit.account))):
                if visit.trouble:
                    raise visit.trouble
                return await run_in_threadpool(door.ask_to_sign_in, visit)
            if request.method == "POST":
                visit.form = await _read_form(request)
                if not (public or visit.has_token or same(visit.form.get("csrf", ""), visit.csrf)):
                    raise Forbidden("This form is from another sign-in, or another site. Reload the page.")
            if visit.machine:
                return await forwarded.serve(handler, visit, visit.machine)
            return await run_in_threadpool(handler, visit)

        return respond

    def _on_error(self, request: Request, error: Exception) -> Response:
        if isinstance(error, RotaError):
            status, message = error.http_status, error.message
        elif isinstance(error, HTTPException):
            status, message = error.status_code, "There is no such page." if error.status_code == 404 else error.detail
        else:
            status, message = 500, f"Rota itself failed ({type(error).__name__}). Its log has more."
        if "hx-request" in request.headers:
            return PlainTextResponse(message, status)
        visit = Visit(self._site, request)
        return visit.page("error.html", status, message=message, unreachable=isinstance(error, Unreachable))


async def _read_form(request: Request) -> ImmutableMultiDict[str, str]:
    if media_type(request) != "application/x-www-form-urlencoded":
        raise HTTPException(415, "Pages take forms. JSON goes to /api/v1, with a token.")
    body = await read_content(request, limits.YAML_BYTES)
    pairs = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
    return ImmutableMultiDict([(key, value.replace("\r\n", "\n")) for key, value in pairs])
