"""Routes for runs."""

from typing import Annotated

from fastapi import Query, Request
from pydantic import Field

from rota.api.routing import (
    USERS,
    Cursor,
    Limit,
    Named,
    Near,
    Offset,
    Routes,
    Since,
    Wait,
    Whose,
    context_of,
    read_body,
)
from rota.core import values
from rota.core.errors import Invalid
from rota.core.log_views import Log, Session, Transcript
from rota.core.states import Status
from rota.core.views import Approval, Count, Diff, Page, Run
from rota.service import access, approvals, run_files, runs
from rota.service.stored import Ref
from rota.store.history import Filter

route = Routes()


class NewRun(values.Keys):
    enable: bool = Field(False, description="Enable the automation if this run completes.")
    inputs: values.Arguments = {}
    event: values.Arguments = Field({}, description="A sample of what its trigger would give as `event`.")


class Decision(values.Keys):
    step: values.FilePath | None = Field(None, description="Which approval, if the run waits for several.")
    comment: values.Description | None = None


@route("POST", "/automations/{name}/runs", USERS, 202, takes=NewRun)
async def start_run(request: Request, ref: Named) -> Run:
    """Returns the queued run."""
    body = await read_body(request, NewRun)
    return runs.start(context_of(request), ref, enable=body.enable, inputs=body.inputs, event=body.event)


@route("GET", "/runs", USERS)
async def list_runs(
    request: Request,
    automation: str | None = None,
    near: Near = None,
    workspace: str | None = None,
    user: Whose = None,
    status: Annotated[str | None, Query(description="One status, or several with commas between.")] = None,
    needs_attention: bool = False,
    since: Since = None,
    search: Annotated[str | None, Query(description="Words, or their beginnings, in the output or error.")] = None,
    cursor: Cursor = None,
    limit: Limit = 50,
    brief: Annotated[bool, Query(description="Leaves out the steps of finished runs.")] = False,
) -> Page[Run]:
    """The newest first. Long outputs are shortened here."""
    statuses = tuple(dict.fromkeys(values.snake(word) for word in status.split(","))) if status else ()
    if unknown := set(statuses) - set(Status):
        raise Invalid.field("status", f"{min(unknown)!r} is not one of {', '.join(Status)}")
    within = access.within(context_of(request), workspace, user)
    only = Filter(None, within, statuses, needs_attention, since, search, brief)
    return await runs.page(
        context_of(request), Ref(automation, near=near, user=user) if automation else None, only, cursor, limit
    )


@route("POST", "/runs/seen", USERS)
async def mark_all_seen(request: Request, workspace: str | None = None, user: Whose = None) -> Count:
    """Your own, unless another's workspace or name is given."""
    return await runs.mark_all_seen(context_of(request), workspace, user)


@route("GET", "/runs/{id}", USERS)
async def show_run(request: Request, id: str, wait: Wait = 0) -> Run:
    """With `wait`, answers as soon as the run has finished, or waits for an approval."""
    return await runs.show(context_of(request), id, wait)


@route("POST", "/runs/{id}/cancel", USERS)
async def cancel_run(request: Request, id: str, wait: Wait = 0) -> Run:
    return await runs.cancel(context_of(request), id, wait)


@route("POST", "/runs/{id}/retry", USERS, 202)
async def retry_run(request: Request, id: str) -> Run:
    """Returns a new, linked run that reuses the finished steps."""
    return runs.retry(context_of(request), id)


@route("GET", "/approvals", USERS)
async def list_approvals(request: Request, user: Whose = None) -> Page[Approval]:
    return approvals.listed(context_of(request), user)


@route("POST", "/runs/{id}/approve", USERS, takes=Decision)
async def approve_run(request: Request, id: str) -> Run:
    body = await read_body(request, Decision)
    return approvals.decide(context_of(request), id, True, body.step, body.comment)


@route("POST", "/runs/{id}/reject", USERS, takes=Decision)
async def reject_run(request: Request, id: str) -> Run:
    body = await read_body(request, Decision)
    return approvals.decide(context_of(request), id, False, body.step, body.comment)


@route("POST", "/runs/{id}/seen", USERS)
async def mark_seen(request: Request, id: str) -> Count:
    """Clears `needs_attention`."""
    return runs.mark_seen(context_of(request), id)


@route("GET", "/runs/{id}/log", USERS)
async def read_log(request: Request, id: str, offset: Offset = 0, wait: Wait = 0) -> Log:
    """To follow a run, ask again with the `offset` of the last reply and a `wait`, until `done`."""
    return await run_files.log(context_of(request), id, offset, wait)


@route("GET", "/runs/{id}/transcript", USERS)
async def read_transcript(
    request: Request, id: str, step: str | None = None, offset: Offset = 0, limit: Limit = 200
) -> Transcript:
    return await run_files.transcript(context_of(request), id, step, offset, limit)


@route("GET", "/runs/{id}/diff", USERS)
async def read_diff(request: Request, id: str) -> Diff:
    """What a run in a worktree changed."""
    return run_files.diff(context_of(request), id)


@route("GET", "/runs/{id}/session", USERS)
async def find_session(request: Request, id: str, step: str | None = None) -> Session:
    """Where a finished run's Pi session is, on the daemon's machine."""
    return run_files.session(context_of(request), id, step)
