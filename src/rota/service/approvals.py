"""Approving, rejecting and expiring the questions that runs wait on."""

from rota.core.errors import Conflict, NotFound, Refused
from rota.core.result import Result
from rota.core.states import Reason, Status
from rota.core.views import Approval, Page, Run
from rota.service import access
from rota.service import runs as run_service
from rota.service.context import Context
from rota.store import events, history, runs, steps
from rota.store.database import Row

_BATCH = 50


def listed(ctx: Context, user: str | None) -> Page[Approval]:
    items: list[Approval] = [
        {
            "run": row["run"],
            "step": row["id"],
            "automation": row["automation"],
            "workspace": row["workspace"],
            "question": row["question"],
            "asked_at": row["started_at"],
            "expires_at": row["expires_at"],
        }
        for row in steps.waiting(ctx.db, within=access.whose(ctx, user))
    ]
    access.name_owners(ctx, items)
    return {"items": items, "next": None}


def decide(ctx: Context, id: str, approve: bool, step: str | None, comment: str | None) -> Run:
    access.require_person(ctx, "approve or reject")
    expire_due(ctx)
    run = run_service.find(ctx, id)
    keys = [row["id"] for row in steps.waiting(ctx.db, run["seq"])]
    if not keys or run["stop_cause"]:
        raise Refused(f"Run {run['id']} is {run['status']}, and waits for no approval.")
    if step and step not in keys:
        raise NotFound(f"Run {run['id']} does not wait at {step!r}. It waits at {', '.join(keys[:20])}.")
    if not step and len(keys) > 1:
        raise Conflict(f"Run {run['id']} waits for several approvals. Name one with --step: {', '.join(keys[:20])}.")
    words = f"{'Approved' if approve else 'Rejected'} by {ctx.actor.name}" + (
        f": {ctx.for_owner(run).vault.redactor.scrub(comment)}" if comment else "."
    )
    result = Result(Status.COMPLETED, output=words) if approve else Result(Status.FAILED, Reason.REJECTED, words)
    with ctx.db.transaction():
        _settle(ctx, run, step or keys[0], result)
    return history.one(ctx.db, run["id"])


def expire_due(ctx: Context) -> None:
    if due := steps.waiting(ctx.db, until=ctx.stamp(), limit=_BATCH):
        with ctx.db.transaction():
            for row in due:
                expired = Result(Status.FAILED, Reason.EXPIRED, "Nobody approved or rejected it in time.")
                _settle(ctx, runs.get(ctx.db, row["run"]), row["id"], expired)


def next_expiry(ctx: Context) -> str | None:
    return next((row["expires_at"] for row in steps.waiting(ctx.db, limit=1)), None)


def _settle(ctx: Context, run: Row, key: str, result: Result) -> None:
    steps.finish(ctx.db, run["seq"], key, result, ctx.stamp())
    if run["status"] == Status.WAITING:
        runs.amend(ctx.db, run["id"], resumable=True, needs_attention=False)
    events.add(ctx.db, ctx.stamp(), "run", "decided", run["workspace"], run["automation"], run["id"])
