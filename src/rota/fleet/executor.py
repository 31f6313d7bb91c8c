"""The executor for workers: one standalone Temporal activity for each try of a step, never retried.

Temporal finds a worker, watches that it lives, and carries cancellation. The job and its result go through the API.
"""

import asyncio
import contextlib
import time
from collections import Counter
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

from rota.core import limits
from rota.core.errors import NotFound, Unavailable
from rota.core.fleet_views import Worker, Workers, busy_words, unserved_words
from rota.core.policy import Thing, allows
from rota.core.result import Result
from rota.core.states import Reason, Status
from rota.core.times import duration_words, parse_duration
from rota.fleet import roster, temporal
from rota.fleet.assignment import ASK_AGAIN, NOT_YOURS, Assignment
from rota.service.context import Context
from rota.service.journal import kept_result_path
from rota.store import assignments, facts
from rota.store.database import new_id

if TYPE_CHECKING:
    from temporalio.client import Client

_AGAIN_SECONDS = 1.0
# Short, so that a step lost on its way is soon sent anew. Work that still reports outlives it: see `_last_word`.
_HEARTBEAT_TIMEOUT = timedelta(seconds=10)
_QUICK_SECONDS = 0.5  # most steps are taken, and many are over, before anybody need ask Temporal about them


def _may_see(asker: Context, assignment: Assignment) -> bool:
    return allows(asker.actor, "see", Thing("private", assignment.owner))


class TemporalExecutor:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._patience = parse_duration(ctx.settings.worker_patience)
        self._open: dict[str, Assignment] = {}
        self._cancelling: set[asyncio.Task[None]] = set()
        self._connecting = asyncio.Lock()
        self._connected: Client | None = None
        self._explaining: asyncio.Task[None] | None = None
        self._unserved: dict[str, str] = {}

    @cached_property
    def name(self) -> str:
        if not (name := facts.get(self._ctx.db, "fleet")):
            with self._ctx.db.transaction():
                facts.put(self._ctx.db, "fleet", name := new_id())
        return name

    async def _client(self) -> "Client":
        async with self._connecting:
            if not self._connected:
                if problem := self._ctx.settings.why_no_fleet():
                    raise Unavailable(problem)
                await asyncio.to_thread(temporal.load)
                self._connected = await temporal.connect(self._ctx.settings)
        return self._connected

    def find(self, asker: Context, id: str) -> Assignment:
        """For a worker's request."""
        if (found := self._open.get(id)) and _may_see(asker, found):
            return found
        row = None if found else assignments.of_unfinished_step(asker.db, id)
        if row and not kept_result_path(asker.home.run_folder(row["run"]), id).exists():
            raise Unavailable(ASK_AGAIN)
        raise NotFound(NOT_YOURS)

    async def run(self, assignment: Assignment) -> Result:
        """Also reattaches to one that an earlier daemon sent. Cancelling this leaves the worker at its work."""
        ended, stop = assignment.ended, assignment.job.stop
        if ended.done():
            return ended.result()
        self._open[assignment.id] = assignment
        if not self._explaining or self._explaining.done():
            self._explaining = asyncio.create_task(self._explain_waits())
        closed = asyncio.create_task(self._follow(assignment))
        endings: list[asyncio.Future[Any]] = [ended, stop, closed]
        try:
            waited = self._ctx.now() - assignment.offered_at
            await asyncio.wait(
                endings, timeout=(limits.WORKER_WAIT - waited).total_seconds(), return_when="FIRST_COMPLETED"
            )
            if assignment.worker:
                await asyncio.wait(endings, return_when="FIRST_COMPLETED")
            if not ended.done() and not closed.done():
                self._cancelling.add(cancelling := asyncio.create_task(self._cancel(assignment.activity_id)))
                cancelling.add_done_callback(self._cancelling.discard)
            if assignment.worker:
                return await self._last_word(assignment)
            if stop.done():
                return assignment.end(Result.stopped(stop.result()))
            words = f"No worker with the label {assignment.label} took it within {duration_words(limits.WORKER_WAIT)}."
            return assignment.end(closed.result() if closed.done() else Result(Status.FAILED, Reason.NO_WORKER, words))
        finally:
            closed.cancel()
            del self._open[assignment.id]

    async def _last_word(self, assignment: Assignment) -> Result:
        """Temporal gives up on healthy work after an outage of its own, so a worker that still reports is not lost."""
        while not assignment.ended.done():
            left = self._patience.total_seconds() - (time.monotonic() - assignment.heard_at)
            if left <= 0:
                return assignment.end(assignment.lost())
            await asyncio.wait([assignment.ended], timeout=left)
        return assignment.ended.result()

    async def _follow(self, assignment: Assignment) -> Result:
        """Sends it, and returns when Temporal is done with it: with what that means if no worker has fetched it."""
        try:
            client = await self._client()
        except Unavailable as error:
            return Result(Status.FAILED, Reason.NO_WORKER, error.message)
        from temporalio.client import ActivityFailureError
        from temporalio.exceptions import TimeoutError as TimedOut
        from temporalio.service import RPCError
        from temporalio.service import RPCStatusCode as Code

        for_good = (
            Code.NOT_FOUND,
            Code.UNIMPLEMENTED,
            Code.INVALID_ARGUMENT,
            Code.PERMISSION_DENIED,
            Code.UNAUTHENTICATED,
        )
        while True:
            try:
                # Temporal forgets an id after a day at the least, so an older one is never sent again.
                if not assignment.worker and self._ctx.now() - assignment.offered_at < limits.WORKER_WAIT:
                    await self._send(client, assignment)
                await asyncio.sleep(_QUICK_SECONDS)
                await client.get_activity_handle(assignment.activity_id).result()
                words = (
                    "Temporal says that a worker executed it, and the store has no record of that. It is not repeated."
                )
                return Result(Status.UNKNOWN, Reason.WORKER_LOST, words)
            except ActivityFailureError as error:
                # A server under strain can count it as started, and never deliver it. Nobody has the job, though.
                if isinstance(error.cause, TimedOut) and not assignment.worker:
                    assignment.sendings += 1
                    continue
                words = "A worker was given it and did not fetch it, so nothing ran. Its output says why."
                return Result(Status.FAILED, Reason.NO_WORKER, words)
            except RPCError as error:
                if error.status in for_good:
                    return Result(Status.FAILED, Reason.NO_WORKER, f"Temporal refused it: {error.message}")
            except temporal.NO_CONNECTION:
                pass
            except asyncio.CancelledError:  # the SDK raises this too for a call that a stopping server cut off
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
            await asyncio.sleep(_AGAIN_SECONDS)

    async def _send(self, client: "Client", assignment: Assignment) -> None:
        from temporalio.common import ActivityIDReusePolicy, RetryPolicy
        from temporalio.exceptions import ActivityAlreadyStartedError

        with contextlib.suppress(ActivityAlreadyStartedError):
            await client.start_activity(
                temporal.ACTIVITY,
                assignment.id,
                id=assignment.activity_id,
                task_queue=temporal.queue_name(self.name, assignment.label, assignment.job.step.lane),
                start_to_close_timeout=temporal.LONGEST_HELD,
                heartbeat_timeout=min(self._patience, _HEARTBEAT_TIMEOUT),
                id_reuse_policy=ActivityIDReusePolicy.REJECT_DUPLICATE,
                retry_policy=RetryPolicy(maximum_attempts=1),
            )

    async def _cancel(self, id: str) -> None:
        """If this fails, the worker learns of the stop from the answer to its next request."""
        with contextlib.suppress(Exception):
            await (await self._client()).get_activity_handle(id).cancel()

    async def workers(self) -> Workers:
        client = await self._client()
        from temporalio.service import RPCError

        try:
            known = await roster.workers_of(client, self.name, self._patience)
        except (RPCError, *temporal.NO_CONNECTION) as error:
            address = self._ctx.settings.temporal_address
            raise Unavailable(f"Temporal does not answer at {address}: {temporal.cause_of(error)}") from None
        steps = Counter((each.label, each.worker) for each in self._open.values())
        counted: list[Worker] = [{**each, "steps": steps[each["label"], each["name"]]} for each in known]
        served = {each["label"] for each in known if each["state"] == "ready"}
        return {
            "items": [each for each in counted if each["steps"] or each["state"] != "stopping"],
            "next": None,
            "waiting": [
                {"label": label, "steps": count, "served": label in served}
                for (label, worker), count in steps.items()
                if not worker
            ],
        }

    async def why_unserved(self, labels: set[str]) -> dict[str, str]:
        """For each label whose steps could not start now, the cause."""
        try:
            served = {each["label"] for each in (await self.workers())["items"] if each["state"] == "ready"}
        except Unavailable as error:
            return dict.fromkeys(labels, error.message)
        return {label: unserved_words(label) for label in labels - served}

    async def _explain_waits(self) -> None:
        while self._open:
            await asyncio.sleep(_AGAIN_SECONDS)
            waiting = [each for each in self._open.values() if not each.worker]
            causes = await self.why_unserved({each.label for each in waiting}) if waiting else {}
            self._unserved = causes
            for each in waiting:
                if each.id in self._open:
                    busy = busy_words(each.label)
                    each.explain_wait(f"Step {each.job.key} waits for a worker. {causes.get(each.label, busy)}")

    def warnings(self, asker: Context) -> list[str]:
        labels = {each.label for each in self._open.values() if not each.worker and _may_see(asker, each)}
        return sorted({f"Steps are waiting. {cause}" for label, cause in self._unserved.items() if label in labels})
