"""The route that reads the audit log."""

from typing import Annotated

from fastapi import Query, Request

from rota.api.routing import USERS, Cursor, Limit, Routes, Since, context_of
from rota.core import limits
from rota.core.people_views import AuditEntry
from rota.core.views import Page
from rota.service import audit
from rota.store.audit import Filter

route = Routes()
Words = Annotated[str | None, Query(max_length=limits.VALUE_CHARS)]


@route("GET", "/audit", USERS)
async def list_audit(
    request: Request,
    user: Words = None,
    action: Annotated[Words, Query(description="An operation id of this API, or part of one.")] = None,
    search: Annotated[Words, Query(description="In the subject and the details.")] = None,
    since: Since = None,
    refused: bool = False,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Page[AuditEntry]:
    """The newest first. Everyone sees what concerns their own things; admins also what concerns people and Rota."""
    ctx = context_of(request)
    return await audit.page(ctx, Filter(user, action, search, since, refused), cursor, limit)
