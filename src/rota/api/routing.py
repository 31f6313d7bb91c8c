"""What the route modules share: how a route is declared, and the parameters that many take."""

import codecs
import contextlib
import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

import orjson
from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, Field

from rota.core import limits
from rota.core.errors import Invalid, NotJson
from rota.core.policy import EVERYONES, MACHINE, Action, Thing
from rota.core.times import iso, parse_duration, parse_instant
from rota.core.validation import checked
from rota.daemon.engine import Engine
from rota.request_body import media_type, read_content
from rota.service import switch
from rota.service.access import require
from rota.service.context import Context
from rota.service.stored import Ref

SENT = "rota.sent"  # in a request's scope: its body, for the audit log
Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])
M = TypeVar("M", bound=BaseModel)


def json_response(content: object, status: int = 200) -> Response:
    return Response(orjson.dumps(content), status, media_type="application/json")


@dataclass(frozen=True)
class Rule:
    """Who may call a route at all. What they may do to each thing is the service's to ask."""

    name: str  # `x-rule` in the OpenAPI document
    needs: tuple[Action, Thing] | None = None
    admits_workers: bool = False  # a token with the scope `worker` can call no other route

    def require(self, ctx: Context) -> None:
        if self.needs:
            require(ctx, *self.needs)


PUBLIC = Rule("public")  # no token: the route checks a credential of its own
USERS = Rule("users")
ADMINS = Rule("admins", ("change", MACHINE))
SUPER_ADMINS = Rule("super_admins", ("see", EVERYONES))


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    rule: Rule
    handler: Callable[..., Awaitable[Any]]
    status: int
    takes: type[BaseModel] | None  # describes the body in the OpenAPI document

    def endpoint(self) -> Callable[..., Awaitable[Response]]:
        """Handlers return the typed views, which are sent as they are: checking them again would treble the time."""

        @functools.wraps(self.handler)
        async def respond(request: Request, **arguments: object) -> Response:
            self.rule.require(context_of(request))
            switch.require_on(context_of(request), self.method, self.path)
            result = await self.handler(request=request, **arguments)
            return result if isinstance(result, Response) else json_response(result, self.status)

        return respond


@dataclass
class Routes:
    all: list[Route] = field(default_factory=list)

    def __call__(
        self, method: str, path: str, rule: Rule, status: int = 200, takes: type[BaseModel] | None = None
    ) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            self.all.append(Route(method, path, rule, handler, status, takes))
            return handler

        return add


async def read_json(request: Request) -> dict[str, Any]:
    """An empty body is an empty object."""
    if not (content := await read_content(request)):
        return {}
    if media_type(request) != "application/json":
        raise NotJson("Send the body as JSON, with `Content-Type: application/json`.")
    try:
        body = orjson.loads(content.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        raise Invalid(f"The body is not valid JSON: {error}") from None
    if not isinstance(body, dict):
        raise Invalid("The body must be a JSON object.")
    request.scope[SENT] = body
    return body


async def read_body(request: Request, model: type[M]) -> M:
    return checked(model, await read_json(request))


def context_of(request: Request) -> Context:
    ctx: Context = request.scope["rota.context"]
    return ctx


def engine_of(request: Request) -> Engine:
    engine: Engine = request.scope["rota.engine"]
    return engine


NO_ROW = 1 << 62  # a larger number would overflow in the store
FullPath = Annotated[str, Field(max_length=limits.PATH_CHARS, pattern="^/[^\0]*$")]
Near = Annotated[
    str | None, Query(description="The caller's folder. Of automations that share a name, its workspace's wins.")
]
Whose = Annotated[str | None, Query(description="Only this person's. A Super Admin can name anyone.")]
Limit = Annotated[int, Query(ge=1, le=limits.PAGE_ITEMS)]
Cursor = Annotated[int | None, Query(ge=1, lt=NO_ROW, description="The `next` of the page before.")]
Offset = Annotated[int, Query(ge=0, lt=1 << 40)]
Wait = Annotated[float, Query(ge=0, le=300, description="Seconds to wait for it.")]


async def _named(name: str, workspace: str | None = None, near: Near = None, user: Whose = None) -> Ref:
    return Ref(unquote(name), workspace, near, user)


Named = Annotated[Ref, Depends(_named)]


async def _since(
    request: Request,
    since: Annotated[
        str | None,
        Query(max_length=limits.VALUE_CHARS, description="An ISO instant, or a duration like `7d`."),
    ] = None,
) -> str | None:
    if not since:
        return None
    ctx = context_of(request)
    with contextlib.suppress(ValueError, OverflowError):
        return iso(ctx.now() - parse_duration(since))
    try:
        return iso(parse_instant(since, ctx.db.zone))
    except ValueError:
        raise Invalid.field("since", f"{since!r} is neither a duration like 7d nor an instant") from None


Since = Annotated[str | None, Depends(_since)]
