"""Takes one claimed run through its graph, until it ends or has only approvals left to wait for."""

import asyncio
import contextlib
import logging
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime

import orjson

from rota.core.errors import StoreFailure
from rota.core.flow import Flow, Task
from rota.core.graph import Lane
from rota.core.result import Result
from rota.core.states import Reason, Status
from rota.core.times import duration_words
from rota.daemon.attempts import STORE_RETRY_SECONDS, Attempts
from rota.daemon.deadline import Deadline
from rota.daemon.remote_attempts import RemoteAttempts
from rota.daemon.slots import Slots
from rota.fleet.executor import TemporalExecutor
from rota.runners.cpu_timer import cpu_timer
from rota.runners.job import StepFailure
from rota.runners.worktree import Worktree
from rota.service import lifecycle
from rota.service.context import Context
from rota.service.journal import Journal, forget_kept_results

log = logging.getLogger(__name__)


class Execution:
    def __init__(
        self, ctx: Context, claim: lifecycle.Claim, fleet: TemporalExecutor, lanes: Mapping[Lane, Slots]
    ) -> None:
        """A slot of the claim's lane is already taken."""
        self._ctx, self._claim, self._run, self._id = ctx, claim, claim.run, claim.run["id"]
        overdue = f"The run was stopped at its timeout of {duration_words(claim.graph.timeout)}."
        self._deadline = Deadline(claim.time_left, lambda: self.stop(Reason.TIMEOUT, overdue))
        self._journal = Journal(ctx, claim)
        self.is_remote = bool(claim.definition.runs_on)
        self._attempts = (
            RemoteAttempts(ctx, claim, fleet, lanes, self._journal, self._deadline)
            if self.is_remote
            else Attempts(ctx, claim, lanes, self._journal, self._deadline)
        )
        inputs, event = (orjson.loads(self._run[column] or "{}") for column in ("inputs", "event"))
        self._flow = Flow(
            claim.graph, inputs, event, claim.definition.env, self._attempts.redactor, cpu_timer, self._journal.begun
        )
        self._stop_words: str | None = None
        if claim.outdated and not self._run["stop_cause"]:
            self._flow.stop_once_caught_up = Reason.LIBRARY
            self._stop_words = f"{claim.outdated} `rota retry` goes on with the new one."
        self._running: dict[asyncio.Task[Result], Task] = {}
        self._ended: deque[asyncio.Task[Result]] = deque()
        self._approvals: dict[str, Task] = {}
        self._woken = asyncio.Event()
        self._decided = False
        self.abandoned = False  # the daemon is leaving, and cannot wait for a store that refuses writes

    def stop(self, cause: Reason, words: str | None = None) -> None:
        """Stores the request, then acts on it. If the store refuses, the work still stops, and the end records why."""
        if not self._flow.stop:
            self._stop_words = words
            with contextlib.suppress(StoreFailure):
                lifecycle.request_stop(self._ctx, self._id, cause)
            self.stop_requested(cause)
        if cause is Reason.SHUTDOWN:
            self._attempts.stop_clean_ups()

    def stop_requested(self, cause: Reason) -> None:
        if not self._flow.stop:
            self._flow.stop = cause
            self._attempts.stop(cause)
            self._woken.set()

    def approval_decided(self) -> None:
        self._decided = True
        self._woken.set()

    async def run(self) -> None:
        began = time.monotonic()
        if self.is_remote and self._run["duration_ms"] is None:  # an earlier daemon may have started it
            began -= max((self._ctx.now() - datetime.fromisoformat(self._run["started_at"])).total_seconds(), 0)
        try:
            result = await (self._run_in_worktree() if self._claim.definition.worktree else self._run_steps())
            time_left = self._deadline.stand_still()
            self._attempts.log.close()
            self._attempts.meter.record()
            duration_ms = (self._run["duration_ms"] or 0) + round((time.monotonic() - began) * 1000)
            if result is None:
                await self._record(lambda: lifecycle.park(self._ctx, self._run, duration_ms, time_left, self._decided))
            else:
                await self._record(lambda: self._finish(result, duration_ms))
            if result and result.status is Status.COMPLETED:
                self._journal.forget_exact_outputs()
            if self.is_remote:
                forget_kept_results(self._ctx.home.run_folder(self._id))
        except asyncio.CancelledError:  # the daemon leaves its steps to their workers, and the run to the next daemon
            for running in self._running:
                running.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)
            self._attempts.log.close()
            raise
        except StoreFailure:
            log.error("Run %s could not be recorded; the next start will mark it unknown", self._id)
        finally:
            self._deadline.stand_still()
            self._attempts.free_slots()

    async def _run_in_worktree(self) -> Result | None:
        tree = Worktree(self._ctx.home, self._ctx.local, self._id, self._claim.sandbox)
        redactor = self._attempts.redactor
        result: Result | None = None
        try:
            self._attempts.cwd = await tree.open(self._claim.cwd, self._claim.definition.name)
            if (result := await self._run_steps()) is None:
                return None  # it stays open while the run waits
            self._deadline.stand_still()
            await self._record(None)  # closing takes a while, and a crash must leave the last steps finished
            return replace(result, branch=await tree.close(redactor))
        except StepFailure as failure:
            result = result or Result(Status.COMPLETED, usage=lifecycle.usage_so_far(self._ctx, self._run))
            error = redactor.scrub(" ".join(filter(None, [result.error, str(failure)])))
            if result.status is not Status.COMPLETED:
                return replace(result, error=error)
            return replace(
                result, status=Status.FAILED, reason=failure.reason, error=error, verdict=None, checked=False
            )

    async def _run_steps(self) -> Result | None:
        """None if it has to wait for a person."""
        self._advance()
        if self._run["stop_cause"]:  # cancelled while it waited; what had ended is replayed first
            self.stop(Reason(self._run["stop_cause"]))
        while True:
            self._woken.clear()
            self._advance()
            if self._flow.result:  # the last steps are recorded with the run's end, so no crash can come between
                return self._flow.result
            if not self._running:
                self._deadline.stand_still()
                await self._record(None)
                if not self._woken.is_set():  # while the store refused, it may have been cancelled
                    return None
                continue
            await asyncio.sleep(0)  # the tasks that just began take what is unwritten into their own commit
            await self._record(None)
            self._attempts.free_slots()
            await self._woken.wait()

    def _advance(self) -> None:
        flow, journal = self._flow, self._journal
        while self._ended:
            done = self._ended.popleft()
            journal.ended(task := self._running.pop(done), done.result())
            flow.finish(task.key, done.result())
        while True:
            self._settle_approvals()
            flow.advance()
            for mark in flow.marks:
                journal.marked(mark)
            flow.marks.clear()
            if not flow.ready and not flow.catch_up():
                return
            while flow.ready:
                self._take_up(flow.ready.popleft())

    def _take_up(self, task: Task) -> None:
        if known := self._journal.recall(task):
            self._flow.finish(task.key, known)
        elif task.step.kind == "approval":
            self._journal.asked(task)
            self._approvals[task.key] = task
        else:
            self._running[running := asyncio.create_task(self._attempts.run(task))] = task
            running.add_done_callback(self._on_end)

    def _on_end(self, done: asyncio.Task[Result]) -> None:
        self._ended.append(done)
        self._woken.set()

    def _settle_approvals(self) -> None:
        cause = self._flow.stop
        for key, task in list(self._approvals.items()) if self._decided or cause else ():
            result = self._journal.decision(task)
            if not result and cause:
                self._journal.ended(task, result := Result.stopped(cause))
            if result:
                del self._approvals[key]
                self._flow.finish(key, result)
        self._decided = False

    def _finish(self, result: Result, duration_ms: int) -> None:
        # A step's own timeout ends the run as a stop does, and so passes through `cancelling` too.
        cause = self._flow.stop or (Reason.TIMEOUT if result.status is Status.TIMED_OUT else None)
        if cause:
            lifecycle.request_stop(self._ctx, self._id, cause)
        if result.reason is cause:
            result = replace(result, error=result.error or self._stop_words)
        lifecycle.finish(self._ctx, self._run, result, duration_ms)

    async def _record(self, also: Callable[[], None] | None) -> None:
        """A result is never dropped for a full disk: it waits here until there is room."""
        while True:
            try:
                return self._journal.write(also)
            except StoreFailure:
                if self.abandoned:
                    raise
            await asyncio.sleep(STORE_RETRY_SECONDS)
