"""Executes the tasks of one run: a slot, a record, then the work, and again if the step asks for retries."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

from rota.core import limits
from rota.core.budget import Spend
from rota.core.changes import difference
from rota.core.errors import StoreFailure
from rota.core.flow import Task
from rota.core.graph import Lane
from rota.core.result import Result
from rota.core.states import Reason, Status
from rota.core.times import duration_words, parse_duration
from rota.core.usage import FREE, UNKNOWN, total
from rota.daemon.deadline import Deadline
from rota.daemon.slots import Slots
from rota.runners.job import Job, ask_to_stop
from rota.runners.log import RunLog
from rota.service import lifecycle, toolbox
from rota.service.budgets import RunMeter
from rota.service.context import Context
from rota.service.journal import Journal
from rota.store import carried

log = logging.getLogger(__name__)
STORE_RETRY_SECONDS = 0.5
_LONGEST_BACK_OFF = timedelta(hours=1)


def time_limit(task: Task) -> timedelta | None:
    return task.step.timeout or (limits.COMMAND_TIMEOUT if task.after_stop else None)


class Attempts:
    def __init__(
        self,
        ctx: Context,
        claim: lifecycle.Claim,
        lanes: Mapping[Lane, Slots],
        journal: Journal,
        deadline: Deadline,
    ) -> None:
        self._ctx, self._claim, self._lanes = ctx, claim, lanes
        self._journal, self._deadline, self._run = journal, deadline, claim.run
        self._loop = asyncio.get_running_loop()
        self.cwd: Path = claim.cwd
        self.redactor = ctx.vault.redactor.copy()  # the executor adds to it
        self._folder = ctx.home.run_folder(self._run["id"])
        self.log = RunLog(self._folder, self.redactor, lambda: ctx.bells.ring(self._run["id"]))
        before = FREE if self._run["status"] == Status.STARTING else lifecycle.usage_so_far(ctx, self._run)
        spent = Spend(before.cost_micros or 0, before.tokens, before.tokens if before.cost_micros is None else 0)
        spent += journal.spent_by_unfinished
        self.meter = RunMeter(ctx, self._run["sponsor"] or self._run["automation"], claim.definition, spent)
        self._unused: list[Lane] = [claim.lane]  # slots that the run holds, and no task is using
        self._stops: set[asyncio.Future[Reason]] = set()
        self._cause: Reason | None = None
        self._busy = self._queued = self._output_bytes = 0
        self._leaving = False

    def stop(self, cause: Reason) -> None:
        """Stops what is under way. Clean-up steps that begin later go ahead."""
        self._cause = self._cause or cause
        for stop in self._stops:
            ask_to_stop(stop, self._cause)

    def stop_clean_ups(self) -> None:
        """The daemon is leaving, so those that begin later are stopped too."""
        self._leaving = True
        self.stop(Reason.SHUTDOWN)

    def free_slots(self) -> None:
        while self._unused:
            self._lanes[self._unused.pop()].give_back()

    async def run(self, task: Task) -> Result:
        retry, usage = task.step.retry, FREE
        delay = parse_duration(retry.delay) if retry else timedelta()
        for attempt in range(1, retry.times + 2 if retry else 2):
            if attempt > 1:
                await self._pause(task, attempt, delay)
                delay = min(delay * 2, _LONGEST_BACK_OFF)
            result = await self._attempt(task, attempt)
            usage = total([usage, result.usage])
            if self._is_last(task, attempt, result):
                break
        return replace(result, usage=usage)

    def _is_last(self, task: Task, attempt: int, result: Result) -> bool:
        """What may have happened is never repeated, and neither is what would only spend more."""
        return not result.is_plain_failure or self._is_stopped(task)

    def _is_stopped(self, task: Task) -> bool:
        return self._cause is not None and (self._leaving or not task.after_stop)

    @contextlib.contextmanager
    def _stoppable(self, task: Task) -> Iterator[asyncio.Future[Reason]]:
        stop: asyncio.Future[Reason] = self._loop.create_future()
        if self._cause and self._is_stopped(task):
            stop.set_result(self._cause)
        self._stops.add(stop)
        try:
            yield stop
        finally:
            self._stops.remove(stop)

    async def _pause(self, task: Task, attempt: int, delay: timedelta) -> None:
        self.log.add(task.key, "note", f"Try {attempt} follows in {duration_words(delay)}.")
        self.free_slots()
        with self._stoppable(task) as stop:
            await asyncio.wait([stop], timeout=delay.total_seconds())

    async def _attempt(self, task: Task, attempt: int) -> Result:
        lane = task.step.lane
        if task.step.kind == "tool" and (problem := self._claim.items[f"tool:{task.text}"].problem):
            return Result(Status.FAILED, Reason.LIBRARY, problem)
        with self._stoppable(task) as stop:
            if not stop.done() and await self._take_slot(lane, stop):
                self._busy += 1
                try:
                    if await self._stored(partial(self._journal.begin, task, attempt, self._deadline.go_on()), stop):
                        return await self._judged(task, self._execute(task, stop))
                finally:
                    self._busy -= 1
                    self._unused.append(lane)
                    if self._queued and not self._busy:
                        self._deadline.stand_still()
            return Result.stopped(stop.result())

    async def _take_slot(self, lane: Lane, stop: asyncio.Future[Reason]) -> bool:
        if lane in self._unused:
            self._unused.remove(lane)
            return True
        if self._lanes[lane].take():
            return True
        if not self._busy:
            self._deadline.stand_still()
        self._queued += 1
        try:
            return await self._lanes[lane].wait(give_up=stop)
        finally:
            self._queued -= 1

    async def _stored(self, write: Callable[[], object], stop: asyncio.Future[Reason]) -> bool:
        """Tries until the store takes it. False if the step is stopped first."""
        while not stop.done():
            with contextlib.suppress(StoreFailure):
                write()
                return True
            await asyncio.wait([stop], timeout=STORE_RETRY_SECONDS)
        return False

    async def _execute(self, task: Task, stop: asyncio.Future[Reason]) -> Result:
        limit = time_limit(task)
        timer = self._loop.call_later(limit.total_seconds(), ask_to_stop, stop, Reason.TIMEOUT) if limit else None
        try:
            return await self._ctx.local.run(self._job(task, stop))
        finally:
            if timer:
                timer.cancel()

    async def _judged(self, task: Task, execution: Awaitable[Result]) -> Result:
        try:
            result = await execution
            if result.sighting:
                before = carried.last_sighting(self._ctx.db, self._run["automation"])
                result = replace(result, difference=difference(before, result.sighting))
        except Exception as error:
            log.exception("Step %s of run %s broke", task.key, self._run["id"])
            message = self.redactor.scrub(
                f"Rota itself failed during this step ({error!r}). The daemon's log has more."
            )
            return Result(Status.UNKNOWN, Reason.INTERNAL, message, usage=UNKNOWN)
        if (limit := time_limit(task)) and result.status is Status.TIMED_OUT and not self._is_stopped(task):
            return replace(result, error=f"The {task.step.kind} was stopped at its timeout of {duration_words(limit)}.")
        return self._within_limits(result)

    def _within_limits(self, result: Result) -> Result:
        size = len(result.exact.content) if result.exact else 0
        self._output_bytes += size
        if size <= limits.STEP_OUTPUT_BYTES and (not size or self._output_bytes <= limits.RUN_OUTPUT_BYTES):
            return result
        most = f"{limits.STEP_OUTPUT_BYTES >> 20} MiB a step and {limits.RUN_OUTPUT_BYTES >> 20} MiB a run"
        error = f"Its output is too large to hand on; the limit is {most}. Write it to a file, and hand on the path."
        result = replace(result, exact=None)
        return (
            replace(result, status=Status.FAILED, reason=Reason.TOO_LARGE, error=error)
            if result.status is Status.COMPLETED
            else result
        )

    def _job(self, task: Task, stop: asyncio.Future[Reason]) -> Job:
        definition, agent = self._claim.definition, task.step.agent
        if agent and agent["tier"] != "mutate":  # other people's code is for the steps that may do anything
            agent = {**agent, "extensions": [], "mcp_servers": []}
        return Job(
            run_id=self._run["id"],
            automation_id=self._run["automation"],
            definition=definition.model_copy(update=agent) if agent else definition,
            task=task,
            cwd=self.cwd,
            folder=self._folder,
            log=self.log,
            redactor=self.redactor,
            stop=stop,
            secrets=self._claim.secrets,
            memory=carried.memory(self._ctx.db, self._run["automation"]) if agent else "",
            meter=self.meter,
            tools=toolbox.served(self._ctx, self._claim, task),
            skills=[self._claim.items[f"skill:{name}"] for name in agent.get("skills", ())],
            sandbox=self._claim.sandbox,
        )
