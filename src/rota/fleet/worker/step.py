"""One step on a worker: fetched from the daemon, executed here, and reported back."""

import asyncio
import logging
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from secrets import token_urlsafe
from typing import Any, cast

from rota import __version__
from rota.core.definition import Definition
from rota.core.errors import RotaError
from rota.core.items import Tool
from rota.core.redact import Redactor
from rota.core.result import Result
from rota.core.sandbox import Sandbox
from rota.core.states import Reason, Status
from rota.core.usage import UNKNOWN
from rota.fleet.messages import Offer, Order
from rota.fleet.worker.item_cache import ItemCache
from rota.fleet.worker.line import Line
from rota.fleet.worker.reporter import Reporter
from rota.library.items import Item
from rota.runners.job import Job, ServedTool, StepFailure, Stopped, ToolResult, ask_to_stop
from rota.runners.local import LocalExecutor
from rota.runners.log import RunLog
from rota.runners.pi.session_file import session_path

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Site:
    """What all the steps of one worker share."""

    name: str
    workspaces: Mapping[str, Path]
    scratch: Path
    line: Line
    items: ItemCache
    local: LocalExecutor


class RemoteStep:
    def __init__(self, site: Site, id: str) -> None:
        self._site, self._path, self._holder = site, f"work/{id}", token_urlsafe(24)
        self._folder = site.scratch / id
        self._stop: asyncio.Future[Reason] = asyncio.get_running_loop().create_future()

    def stop(self, cause: Reason) -> None:
        ask_to_stop(self._stop, cause)

    async def run(self) -> bool:
        """False if the daemon did not hand it over, so that nothing ran."""
        site = self._site
        offer = Offer(worker=site.name, version=__version__, workspaces=list(site.workspaces))
        try:
            order = Order.decode(await site.line.ask(self._path, self._holder, offer))
        except RotaError as error:
            log.warning("A step was not taken. %s", error.message)
            return False
        title = f"Step {order.task.key} of run {order.run_id}"
        # From here on it needs neither the daemon nor Temporal to end in time.
        deadline = asyncio.get_running_loop().call_later(order.seconds, self.stop, Reason.TIMEOUT)
        send = partial(site.line.ask, f"{self._path}/reports", self._holder)
        reporter = Reporter(self._folder, session_path(self._folder, order.task.key), send)
        work = asyncio.create_task(self._execute(order, reporter))
        try:
            await reporter.report_until(work, self.stop)
            log.info("%s: %s.", title, work.result().status)
        except RotaError as error:
            log.warning("%s is given up. %s", title, error.message)
        finally:
            self.stop(Reason.USER)
            await work
            deadline.cancel()
            shutil.rmtree(self._folder, ignore_errors=True)
        return True

    async def _execute(self, order: Order, reporter: Reporter) -> Result:
        redactor = Redactor(order.hidden)
        job = Job(
            run_id=order.run_id,
            automation_id=order.automation_id,
            definition=Definition.model_construct(**order.definition),
            task=order.task,
            cwd=self._site.workspaces[order.workspace],
            folder=self._folder,
            log=RunLog(self._folder, redactor, reporter.wake),
            redactor=redactor,
            stop=self._stop,
            secrets=order.secrets,
            memory=order.memory,
            meter=reporter,
            tools={},
            skills=[],
            sandbox=None,
        )
        try:
            if not job.cwd.is_dir():
                raise StepFailure(Reason.WORKSPACE, f"The worker {self._site.name} has lost its folder {job.cwd}.")
            items = await job.unless_stopped(self._fetch_items(order))
            if self._stop.done():
                raise Stopped
            return await self._site.local.run(self._equipped(job, order, items))
        except Stopped:
            return Result.stopped(self._stop.result())
        except StepFailure as failure:
            return Result(Status.FAILED, failure.reason, job.error(str(failure)))
        except Exception as error:
            log.exception("Step %s of run %s broke", job.key, job.run_id)
            words = f"Rota itself failed during this step ({error!r}). The output of {self._site.name} has more."
            return Result(Status.UNKNOWN, Reason.INTERNAL, job.error(words), usage=UNKNOWN)
        finally:
            job.log.close()

    async def _fetch_items(self, order: Order) -> list[Item]:
        async def fetch(digest: str) -> bytes:
            return await self._site.line.ask(f"{self._path}/items/{digest}", self._holder)

        return [await self._site.items.get(needed, fetch) for needed in order.items]

    def _equipped(self, job: Job, order: Order, items: list[Item]) -> Job:
        tools = {
            item.name: ServedTool(cast(Tool, item.front).declaration(), partial(self._call, item, needed.variables))
            for item, needed in zip(items, order.items, strict=True)
            if item.kind == "tool"
        }
        skills = [item for item in items if item.kind == "skill"]
        return replace(job, tools=tools, skills=skills, sandbox=order.sandbox and _here(order.sandbox, job, items))

    async def _call(self, item: Item, own: Mapping[str, str], job: Job, arguments: Mapping[str, Any]) -> ToolResult:
        try:
            return await self._site.local.call_tool(
                item, arguments, job.cwd, own, job.stop, job.progress, job.sandbox, timed=job.step.kind != "tool"
            )
        except RotaError as error:
            return ToolResult(error.message, failed=True)


def _here(sandbox: Sandbox, job: Job, items: list[Item]) -> Sandbox:
    """With this machine's folders in place of the daemon's."""
    allowed = [] if sandbox.confined else job.definition.allow_paths
    paths = tuple(os.path.normpath(job.cwd / os.path.expanduser(path)) for path in allowed)
    return replace(sandbox, workspace=str(job.cwd), items=tuple(item.folder for item in items), paths=paths)
