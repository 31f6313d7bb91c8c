"""Brings over another system's jobs and history, a batch at a time. One that was cut short goes on when repeated."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from rota.core import limits
from rota.core.definition import Definition
from rota.core.errors import Invalid, Unavailable
from rota.core.import_report import HistoryReport, ImportReport, JobReport, System
from rota.core.old_jobs import Source
from rota.core.redact import Redactor
from rota.core.result import Result
from rota.service import access, bounds, import_sources, workspaces
from rota.service.batches import rounds
from rota.service.context import Context
from rota.service.import_jobs import Mover, writing
from rota.service.project_files import OLD_SCHEDULE
from rota.store import automations, events, imported, notices, totals
from rota.store.database import Row

T = TypeVar("T")
_JOB_BATCH, _RUN_BATCH = 25, 100  # then the scheduler and other requests get a turn


@dataclass(frozen=True)
class Order:
    system: System
    path: str
    history: str | None = None
    workspace: str | None = None
    near: str | None = None
    timezone: str | None = None
    dry_run: bool = False


async def bring_over(ctx: Context, order: Order) -> ImportReport:
    if not order.dry_run:
        access.require_person(ctx, "import jobs, though `--dry-run` shows anyone what that would do")
    if order.workspace:
        with writing(ctx, dry_run=True):
            workspaces.register(ctx, order.workspace)
    ledger, zone = Path(order.history) if order.history else None, order.timezone or ctx.settings.timezone
    reach = import_sources.Reach(
        ctx.home.root, bounds.roots(ctx), access.is_confined(ctx), bounds.disk_at(ctx, order.path)
    )
    source = await asyncio.to_thread(import_sources.read, order.system, Path(order.path), ledger, zone, reach)

    near = order.near
    if access.is_confined(ctx):
        near = workspaces.project_of(ctx, near or bounds.home_of(ctx))
    mover, jobs = Mover(ctx, order.system, order.workspace, near), []
    async for rows in _batches(ctx, source.jobs, _JOB_BATCH):
        with writing(ctx, order.dry_run):
            jobs += [mover.move(row) for row in rows]
    arrived = [job for job in jobs if job["status"] != "not_imported"]
    if order.dry_run:
        for job in arrived:
            job["id"] = None if job["status"] == "imported" else job["id"]
    elif arrived or not jobs:
        _withdraw_offers(ctx, source)
    history = await _add_history(ctx, source, jobs, order.dry_run)
    await _check_models(ctx, arrived, mover.definitions)

    report: ImportReport = {
        "system": order.system,
        "files": source.files,
        "dry_run": order.dry_run,
        "jobs": jobs,
        "history": history,
        "notes": source.notes,
    }
    return await asyncio.to_thread(_scrubbed, report, ctx.vault.redactor)


def _scrubbed(report: ImportReport, redactor: Redactor) -> ImportReport:
    """It quotes rows that may hold anything."""
    scrubbed: ImportReport = redactor.scrub_data(report)
    return scrubbed


async def _batches(ctx: Context, items: Sequence[T], size: int) -> AsyncIterator[Sequence[T]]:
    start = 0
    async for _ in rounds(ctx):
        if start >= len(items):
            return
        yield items[start : start + size]
        start += size
    raise Unavailable("The daemon is stopping. Import again to bring over the rest.")


def _withdraw_offers(ctx: Context, source: Source) -> None:
    with ctx.db.transaction():
        for path in source.files:
            imported.add_file(ctx.db, ctx.actor.user, path, ctx.stamp())
        taken = [
            offer["id"]
            for offer in notices.unread_of_kind(ctx.db, ctx.actor.user, "import")
            if imported.has_file(
                ctx.db, ctx.actor.user, f"{workspaces.find(ctx, offer['workspace'])['path']}/{OLD_SCHEDULE}"
            )
        ]
        notices.mark_read(ctx.db, ctx.actor.user, taken, ctx.stamp())


async def _add_history(ctx: Context, source: Source, jobs: list[JobReport], dry_run: bool) -> HistoryReport:
    db, system, redactor = ctx.db, source.system, ctx.vault.redactor
    listed = {job["source_id"] for job in jobs}
    coming = {job["source_id"] for job in jobs if job["status"] == "imported"}  # in a dry run, not in the store
    added = present = seq = 0
    async for batch in _batches(ctx, source.runs, _RUN_BATCH):
        with contextlib.nullcontext() if dry_run else db.transaction():
            owners = {job: _automation_of(ctx, system, job) for job in {run.job for run in batch}}
            before = added
            for run in batch:
                if imported.has_run(db, ctx.actor.user, system, run.id):
                    present += 1
                elif (automation := owners[run.job]) or run.job in coming:
                    added += 1
                    if automation and not dry_run:
                        seq = imported.add_run(db, system, automation, run, _fit_to_keep(run.result, redactor), seq)
                else:
                    why = "was not imported" if run.job in listed else "is gone, or is in a file not imported yet"
                    source.left_out[f"Its job {run.job_name[: limits.NAME_CHARS]!r} {why}."].append(run.row)
            if added > before and not dry_run:
                totals.void_windows(db)
    if added and not dry_run:
        with db.transaction():
            events.add(db, ctx.stamp(), "run", "imported", None, None, owner=ctx.actor.user)
    return {
        "rows": source.history_rows,
        "imported": added,
        "already_imported": present,
        "merged": source.merged,
        "not_imported": sum(map(len, source.left_out.values())),
        "left_out": [{"reason": reason, "rows": rows} for reason, rows in source.left_out.items()],
    }


def _automation_of(ctx: Context, system: System, job: str) -> Row | None:
    known = imported.job(ctx.db, ctx.actor.user, system, job)
    return automations.get(ctx.db, known["automation"]) if known else None


def _fit_to_keep(result: Result, redactor: Redactor) -> Result:
    return replace(
        result,
        error=result.error and redactor.shown(result.error, limits.ERROR_CHARS),
        output=result.output and redactor.shown(result.output, limits.OUTPUT_CHARS),
        summary=result.summary and redactor.shown(result.summary, limits.SUMMARY_CHARS),
        thinking=result.thinking and redactor.shown(result.thinking, limits.VALUE_CHARS),
    )


async def _check_models(ctx: Context, jobs: list[JobReport], definitions: Mapping[str, Definition]) -> None:
    """A model that this machine lacks stops no import: a login can follow. But a one-shot has no test to tell of it."""
    problems: dict[tuple[str | None, str | None], str | None] = {}
    for job in jobs:
        definition = definitions.get(job["source_id"] or "")
        if not definition or job["ended"] or not (definition.model or definition.thinking):
            continue
        if (choice := (definition.model, definition.thinking)) not in problems:
            try:
                await ctx.local.catalogue.check(definition, Path(job["workspace_path"] or ""))
                problems[choice] = None
            except Invalid as error:
                problems[choice] = f"It cannot run as it is. {error.message}"
            except Unavailable as error:
                problems[choice] = f"Its model could not be checked. {error.message}"
        if problem := problems[choice]:
            job["notes"].append(problem)
