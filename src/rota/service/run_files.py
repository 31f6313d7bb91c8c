"""What a run leaves in its folder: its log, its Pi sessions and its diff."""

import asyncio
from pathlib import Path

from rota.core.errors import NotFound, Refused
from rota.core.log_views import Log, Session, Transcript
from rota.core.views import Diff
from rota.runners.log import read_log
from rota.runners.pi.session_file import session_path
from rota.runners.pi.transcript import read_transcript
from rota.runners.worktree import diff_path
from rota.service import bounds, workspaces
from rota.service.context import Context
from rota.service.runs import find, is_at_rest
from rota.store import steps
from rota.store.database import Row


async def log(ctx: Context, id: str, offset: int, wait: float) -> Log:
    """What follows `offset`. Waits up to `wait` seconds for there to be some."""
    id = find(ctx, id)["id"]
    folder = ctx.home.run_folder(id)
    await ctx.bells.until(id, lambda: is_at_rest(ctx, id) or read_log(folder, offset)[1] > offset, wait)
    entries, offset = read_log(folder, offset)
    return {
        "entries": entries,
        "offset": offset,
        "done": is_at_rest(ctx, id) and read_log(folder, offset)[1] == offset,
    }


def _session_file(ctx: Context, run: Row, key: str | None) -> Path | None:
    paths = (
        session_path(ctx.home.run_folder(run["id"]), step["id"])
        for step in reversed(steps.of_run(ctx.db, run["seq"]))
        if key in (None, step["id"])
    )
    return next((path for path in paths if path.exists()), None)


def session(ctx: Context, id: str, step: str | None) -> Session:
    run = find(ctx, id)
    if not run["finished_at"]:
        raise Refused(
            f"Run {run['id']} is {run['status']}, and owns its session. Wait for it, or `rota cancel {run['id']}`."
        )
    if not (path := _session_file(ctx, run, step)):
        raise NotFound(f"Run {run['id']} has no Pi session here: it started no agent, or was imported.")
    folder = workspaces.find(ctx, run["workspace"])["path"]
    if bounds.is_open_to_members(ctx, folder):
        raise Refused(f"Pi would open with no sandbox in {folder}, which a Member can write. Read the transcript.")
    return {"path": str(path), "workspace_path": folder}


async def transcript(ctx: Context, id: str, step: str | None, offset: int, limit: int) -> Transcript:
    path = _session_file(ctx, run := find(ctx, id), step)
    if not path:
        return {"messages": [], "next": None}
    return await asyncio.to_thread(read_transcript, path, ctx.for_owner(run).vault.redactor, offset, limit)


def diff(ctx: Context, id: str) -> Diff:
    run = find(ctx, id)
    path = diff_path(ctx.home.run_folder(run["id"]))
    if not run["branch"] or not path.exists():
        raise NotFound(f"Run {run['id']} has no diff: only a run with `worktree: true` that changed files has one.")
    return {"branch": run["branch"], "diff": path.read_text("utf-8")}
