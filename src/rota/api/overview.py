"""Routes for totals, the timeline and the stream of events."""

import asyncio
import time
from collections.abc import AsyncIterator
from datetime import timedelta
from typing import Annotated

import orjson
from fastapi import Header, Query, Request
from fastapi.responses import StreamingResponse

from rota.api.routing import NO_ROW, USERS, Routes, Whose, context_of
from rota.core.overview_views import Period, Stats, Timeline
from rota.service import access, overview
from rota.service.context import ANYTHING, Context
from rota.store import events

route = Routes()
_KEEP_ALIVE_SECONDS = 15
_ALIVE = b": alive\n\n"
_BATCH = 500
Hours = Annotated[float, Query(ge=0, le=24 * 366)]


@route("GET", "/stats", USERS)
async def show_stats(
    request: Request, workspace: str | None = None, user: Whose = None, period: Period = "all"
) -> Stats:
    """Over all finished runs in the period. Days are those of `timezone`; durations are within 2%."""
    return overview.stats(ctx := context_of(request), access.within(ctx, workspace, user), period)


@route("GET", "/timeline", USERS)
async def show_timeline(
    request: Request,
    workspace: str | None = None,
    user: Whose = None,
    hours_back: Hours = 24,
    hours_ahead: Hours = 12,
    lanes: Annotated[int, Query(ge=1, le=100)] = 20,
) -> Timeline:
    return overview.timeline(
        ctx := context_of(request),
        access.within(ctx, workspace, user),
        timedelta(hours=hours_back),
        timedelta(hours=hours_ahead),
        lanes,
    )


@route("GET", "/events", USERS)
async def stream_events(
    request: Request, last_event_id: Annotated[int | None, Header(ge=0, lt=NO_ROW)] = None
) -> StreamingResponse:
    """Server-sent events, from now or from after `Last-Event-ID`."""
    ctx = context_of(request)
    latest = events.latest_id(ctx.db)
    after = latest if last_event_id is None else min(last_event_id, latest)
    return StreamingResponse(_events(ctx, after), media_type="text/event-stream", headers={"Cache-Control": "no-store"})


async def _events(ctx: Context, after: int) -> AsyncIterator[bytes]:
    def any_new() -> bool:
        return events.latest_id(ctx.db) > after

    quiet_until = 0.0
    while not ctx.bells.closing:
        last = events.end_of_next(ctx.db, after, _BATCH)
        batch, after = events.between(ctx.db, after, last, access.whose(ctx)), last
        if batch or time.monotonic() >= quiet_until:  # a sign of life for others' events would tell when they happen
            yield b"".join(b"id: %d\ndata: %s\n\n" % (event["id"], orjson.dumps(event)) for event in batch) or _ALIVE
            quiet_until = time.monotonic() + _KEEP_ALIVE_SECONDS
        await asyncio.sleep(0)
        await ctx.bells.until(ANYTHING, any_new, max(quiet_until - time.monotonic(), 0))
