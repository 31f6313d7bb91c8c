"""Executes the tasks of a run that has `runs_on`. They take no slot here, and outlive the daemon.

A daemon that takes the run over goes through each task's tries again, and finds them ended or under way.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from rota.core.flow import Task
from rota.core.graph import Lane
from rota.core.result import Result
from rota.core.states import Reason, Status
from rota.daemon.attempts import Attempts, time_limit
from rota.daemon.deadline import Deadline
from rota.daemon.slots import Slots
from rota.fleet.assignment import Assignment, Shared
from rota.fleet.executor import TemporalExecutor
from rota.runners.job import ask_to_stop
from rota.service.context import Context
from rota.service.journal import Journal
from rota.service.lifecycle import Claim
from rota.store.database import Row


class RemoteAttempts(Attempts):
    def __init__(
        self,
        ctx: Context,
        claim: Claim,
        fleet: TemporalExecutor,
        lanes: Mapping[Lane, Slots],
        journal: Journal,
        deadline: Deadline,
    ) -> None:
        super().__init__(ctx, claim, lanes, journal, deadline)
        self._fleet, self._shared = fleet, Shared(ctx, claim, journal, self.meter, lambda: deadline.left)

    async def run(self, task: Task) -> Result:
        first = self._journal.assigned.get((task.key, 1))
        return await super().run(replace(task, after_stop=bool(first["after_stop"])) if first else task)

    def _is_last(self, task: Task, attempt: int, result: Result) -> bool:
        if (task.key, attempt + 1) in self._journal.assigned:
            return False
        return bool(self._claim.barred) or super()._is_last(task, attempt, result)

    async def _pause(self, task: Task, attempt: int, delay: timedelta) -> None:
        if (task.key, attempt) not in self._journal.assigned:
            await super()._pause(task, attempt, delay)

    async def _attempt(self, task: Task, attempt: int) -> Result:
        if task.step.kind == "notify":  # its only effect is stored with its end, so one that had begun is tried again
            return await super()._attempt(task, attempt + (task.key in self._journal.begun))
        row = self._journal.assigned.get(place := (task.key, attempt))
        if (barred := self._claim.barred) and not (row and row["holder"]):
            return Result(Status.FAILED, barred.reason, str(barred))

        def assign() -> None:
            self._journal.assign(task, attempt, None if self._busy else self._deadline.left)

        with self._stoppable(task) as stop:
            if not row and not await self._stored(assign, stop):
                return Result.stopped(stop.result())
            return await self._judged(task, self._on_worker(task, self._journal.assigned[place], stop))

    async def _on_worker(self, task: Task, row: Row, stop: asyncio.Future[Reason]) -> Result:
        """A wait for a worker is like a wait for a slot: neither the step's clock nor the run's counts it."""
        timer: asyncio.TimerHandle | None = None
        limit = time_limit(task) or self._claim.graph.timeout
        if row["taken_at"]:
            limit -= self._ctx.now() - datetime.fromisoformat(row["taken_at"])

        def began() -> float:
            nonlocal timer
            if not timer:
                timer = self._loop.call_later(limit.total_seconds(), ask_to_stop, stop, Reason.TIMEOUT)
                self._count(queued=-1, busy=1)
            left = timer.when() - self._loop.time()
            return left if task.after_stop else min(left, self._deadline.left.total_seconds())

        assignment = Assignment(self._shared, row, self._job(task, stop), began)
        self._count(queued=1)
        try:
            if assignment.worker:
                began()
            return await self._fleet.run(assignment)
        finally:
            if timer:
                timer.cancel()
                self._count(busy=-1)
            else:
                self._count(queued=-1)

    def _count(self, queued: int = 0, busy: int = 0) -> None:
        self._queued, self._busy = self._queued + queued, self._busy + busy
        if self._queued and not self._busy:
            left = self._deadline.stand_still()
            if busy:  # otherwise it was recorded with the assignment
                self._journal.clock_stood_still(left)
        else:
            self._deadline.go_on()
