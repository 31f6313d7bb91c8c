"""Checking and pruning the store."""

import asyncio
import shutil
from datetime import timedelta
from pathlib import Path

from rota.core import limits
from rota.core.times import iso
from rota.core.views import Count
from rota.service import reserve
from rota.service.batches import rounds
from rota.service.context import Context
from rota.store import audit, events, opening, runs
from rota.store.aside import aside
from rota.store.database import Damaged

_PRUNE_BATCH = 50
_EVENT_BATCH = 1_000


async def check(ctx: Context) -> None:
    try:
        await asyncio.to_thread(opening.check, ctx.db.path)
    except Damaged as failure:
        ctx.db.note(failure)
        raise


async def prune(ctx: Context, age: timedelta, dry_run: bool = False) -> Count:
    """Removes finished runs older than `age`, with their logs and sessions. Totals and notices stay."""
    if dry_run:
        before = iso(ctx.now() - age)
        return {"count": await aside(ctx.db, lambda db: runs.count_prunable(db, before))}
    with reserve.released(ctx.home):
        return await _prune(ctx, age)


async def _prune(ctx: Context, age: timedelta) -> Count:
    before, count = iso(ctx.now() - age), 0
    async for _ in rounds(ctx):
        if not (ids := runs.prunable(ctx.db, before, _PRUNE_BATCH)):
            break
        # Files first: if the daemon dies here, the rows are still there to be pruned again.
        await asyncio.to_thread(_remove, [ctx.home.run_folder(id) for id in ids])
        with ctx.db.transaction():
            runs.delete(ctx.db, ids)
        count += len(ids)
    audited = iso(ctx.now() - max(age, limits.AUDIT_LIFE))  # nobody can prune away what they did lately
    for delete_before, instant in ((events.delete_before, before), (audit.delete_before, audited)):
        async for _ in rounds(ctx):
            with ctx.db.transaction():
                if not delete_before(ctx.db, instant, _EVENT_BATCH):
                    break
    return {"count": count}


def _remove(folders: list[Path]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
