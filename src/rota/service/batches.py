"""Going through any number of things without holding up the daemon."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable
from typing import TypeVar

from rota.service.context import Context

T = TypeVar("T")
_BREATH = 0.001  # between batches. A request takes several turns of the loop, and should not wait for a batch at each.
_ROWS = 250  # each may lie on a page of its own, which is read, logged and copied back
_STRETCH = 0.002  # seconds of work between breaths. A page makes a dozen requests, and each may wait for one.


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    since = time.monotonic()
    for item in items:
        yield item
        if time.monotonic() - since > _STRETCH:
            await asyncio.sleep(_BREATH)
            since = time.monotonic()


async def rounds(ctx: Context) -> AsyncIterator[None]:
    """One for each batch, until the caller has no more or the daemon is stopping."""
    while True:
        yield
        await asyncio.sleep(_BREATH)
        if ctx.bells.closing:
            return


async def sweep(ctx: Context, change: Callable[[int, int], list[int]]) -> int:
    """`change(before, limit)` takes the newest rows below a `seq`, and gives theirs. What comes meanwhile is left."""
    before, count = 1 << 62, 0
    async for _ in rounds(ctx):
        with ctx.db.transaction():
            changed = change(before, _ROWS)
        count += len(changed)
        if len(changed) < _ROWS:
            break
        before = min(changed)
    return count
