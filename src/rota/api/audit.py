"""The route that reads the audit log."""

import contextlib
from typing import Annotated

from fastapi import Query, Request

from rota.api.routing import USERS, Cursor, Limit, Routes, context_of
from rota.core import limits
from rota.core.errors import Invalid
from rota.core.people_views import AuditEntry
from rota.core.times import iso, parse_duration, parse_instant
from rota.core.views import Page
from rota.service import audit
from rota.service.context import Context
from rota.store.audit import Filter

route = Routes()
Words = Annotated[str | None, Query(max_length=limits.VALUE_CHARS)]


@route("GET", "/audit", USERS)
async def list_audit(
    request: Request,
    user: Words = None,
    action: Annotated[Words, Query(description="An operation id of this API, or part of one.")] = None,
    search: Annotated[Words, Query(description="In the subject and the details.")] = None,
    since: Annotated[Words, Query(description="An ISO instant, or a duration like `7d`.")] = None,
    refused: bool = False,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Page[AuditEntry]:
    """The newest first. Everyone sees what concerns their own things; admins also what concerns people and Rota."""
    ctx = context_of(request)
    return await audit.page(ctx, Filter(user, action, search, since and _instant(ctx, since), refused), cursor, limit)


def _instant(ctx: Context, since: str) -> str:
    with contextlib.suppress(ValueError, OverflowError):
        return iso(ctx.now() - parse_duration(since))
    try:
        return iso(parse_instant(since, ctx.db.zone))
    except ValueError:
        raise Invalid.field("since", f"{since!r} is neither a duration like 7d nor an instant") from None
