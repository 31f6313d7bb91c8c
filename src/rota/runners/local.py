"""The executor for this machine."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from rota.core import limits
from rota.core.definition import Definition
from rota.core.inputs import read_inputs
from rota.core.items import Tool
from rota.core.redact import Redactor, credentials_in
from rota.core.result import Exact, Result
from rota.core.sandbox import Sandbox
from rota.core.states import Reason, Status
from rota.core.times import parse_duration
from rota.home import Home
from rota.library.items import Item
from rota.runners.check_scripts import CheckScripts
from rota.runners.command import run_command
from rota.runners.environment import LoginEnvironment
from rota.runners.job import Job, StepFailure, Stopped, ToolResult, unconfirmed
from rota.runners.pi.agent import run_agent
from rota.runners.pi.catalogue import Catalogue
from rota.runners.pi.inside import InsideTools
from rota.runners.pi.launch import Launcher
from rota.runners.pi.pool import Pool
from rota.runners.pi.session_file import recorded_usage, session_path
from rota.runners.process import Keepers
from rota.runners.program import Finished, run_program
from rota.runners.sandbox.places import Places
from rota.runners.strays import end_strays
from rota.runners.tool import ToolCall, ToolRunner
from rota.settings import Settings

_EARLIER_KEEPERS_PATIENCE = 10
_KEPT_OFFLINE = (
    "runs without the network: only a Member's item that is not promoted asks for it. "
    "An automation can give it, with `network: true`."
)


async def _run_tool(job: Job) -> Result:
    called = await job.tools[job.task.text].call(job, job.task.arguments)
    job.log.flush(job.key)
    if not called.confirmed:
        return unconfirmed()
    if called.stopped:
        return Result.stopped(called.stopped)
    if called.failed:
        return Result(Status.FAILED, called.reason, job.error(called.text))
    job.log.add(job.key, "result", job.redactor.shown(called.text, limits.LISTED_OUTPUT_CHARS))
    text, exact = called.text.removesuffix("\n"), Exact.of(called.text.removesuffix("\n"), called.details)
    shown, data = job.redactor.shown(text, limits.OUTPUT_CHARS), job.redactor.kept_data(called.details)
    return Result(Status.COMPLETED, output=shown, data=data, exact=exact if job.step.piped else None)


class LocalExecutor:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._home = home
        self._grace = parse_duration(settings.stop_grace).total_seconds()
        self._keepers = Keepers(home.keepers_lock)
        self.login = LoginEnvironment()
        self._launcher = Launcher(home, settings, self.login)
        self.pool = Pool(home, settings, self._keepers)
        self.catalogue = Catalogue(self._launcher, self.pool)
        self.places = Places(home, settings, self._keepers, self.login, lambda: self._launcher.runtime)
        self._tools = ToolRunner(settings, self.places, lambda: self._launcher.runtime, self._grace)
        self._warming: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        """Returns once the last daemon's keepers have ended what they kept."""
        self.login.get()
        await self._keepers.wait_for_earlier(_EARLIER_KEEPERS_PATIENCE)
        await self.places.stop_containers()
        self.pool.clear_spare_sessions()

    async def run(self, job: Job) -> Result:
        try:
            if job.step.kind == "notify":
                return Result(
                    Status.COMPLETED, output=job.redactor.shown(job.task.text, limits.OUTPUT_CHARS), told=True
                )
            if job.sandbox and job.sandbox.note:
                job.log.add(job.key, "note", job.sandbox.note)
            await job.unless_stopped(self.hide_login(job.redactor, job.sandbox))
            if job.step.kind == "tool":
                result = await _run_tool(job)
            elif job.step.kind == "command":
                result = await run_command(job, await job.unless_stopped(self.places.get(job.sandbox)), self._grace)
            else:
                scripts = CheckScripts(job)
                result = scripts.judge(await self._run_agent(job))
        except Stopped:
            return Result.stopped(job.stop.result())
        except StepFailure as failure:
            return Result(Status.FAILED, failure.reason, job.error(str(failure)))
        if result.reason is Reason.SURVIVORS:
            await asyncio.to_thread(end_strays, [job.run_id])
        return result

    async def hide_login(self, redactor: Redactor, sandbox: Sandbox | None) -> None:
        """Not from a sandbox, which lacks those variables: there, printing a guess would confirm it."""
        if not sandbox:
            redactor.add(credentials_in(await self.login.get()))

    async def _run_agent(self, job: Job) -> Result:
        launch = await job.unless_stopped(self._launcher.launch_for(job.definition, job.cwd, bool(job.sandbox)))
        if not job.sandbox:
            return await run_agent(job, launch, self.pool, self._grace, None)
        inside = InsideTools(job, await job.unless_stopped(self.places.inside(job.sandbox)), self._launcher.runtime.pi)
        try:
            await inside.start()  # so that without a sandbox no model is paid for
            return await run_agent(job, launch, self.pool, self._grace, inside)
        finally:
            await inside.end(0)

    async def call_tool(
        self,
        item: Item,
        arguments: Mapping[str, Any],
        cwd: Path,
        variables: Mapping[str, str],
        stop: asyncio.Future[Reason],
        progress: Callable[[str], None],
        sandbox: Sandbox | None,
        timed: bool,
    ) -> ToolResult:
        """Raises Invalid for bad arguments. Unless `timed`, only `stop` ends it."""
        tool = cast(Tool, item.front)
        params = read_inputs(tool.inputs, arguments)
        if sandbox and tool.network and not sandbox.network:
            if item.name in sandbox.offline:
                progress(f"{item.name} {_KEPT_OFFLINE}")
            else:  # for its own calls, not for the rest of the run
                sandbox = replace(sandbox, network=True)
        timeout = (parse_duration(tool.timeout) if tool.timeout else limits.TOOL_TIMEOUT) if timed else None
        return await self._tools.call(ToolCall(item, params, cwd, variables, timeout, stop, progress, sandbox))

    async def reattach(self, run_id: str, keys: list[str]) -> dict[str, Result]:
        """What became of the steps that were in flight when the last daemon died. None is started again."""
        await asyncio.to_thread(end_strays, [run_id])
        error = "The daemon died while this was running. It may have done its work or not, and is not repeated."
        lost = Result(Status.UNKNOWN, Reason.CRASH, error)
        sessions = {key: session_path(self._home.run_folder(run_id), key) for key in keys}
        return {
            key: replace(lost, usage=recorded_usage(path)) if path.exists() else lost for key, path in sessions.items()
        }

    async def program(
        self, argv: list[str], cwd: Path, input: bytes = b"", seconds: float = 600, sandbox: Sandbox | None = None
    ) -> Finished:
        """Runs one of Rota's own helpers, such as git, in the user's environment or in a sandbox."""
        try:
            place = await self.places.get(sandbox)
        except StepFailure as failure:
            return Finished(False, "", str(failure))
        return await run_program(place, argv, {}, cwd, input, seconds)

    def warm(
        self, definition: Definition, cwd: str, count: int = 1, for_due_time: bool = False, sandboxed: bool = False
    ) -> None:
        """Gets ready for `count` runs like this one that are about to start."""
        self._keepers.warm()
        if definition.lane == "agent":
            task = asyncio.create_task(self._warm_agent(definition, Path(cwd), count, for_due_time, sandboxed))
            self._warming.add(task)
            task.add_done_callback(self._warming.discard)

    async def _warm_agent(
        self, definition: Definition, cwd: Path, count: int, for_due_time: bool, sandboxed: bool
    ) -> None:
        try:
            launch = await self._launcher.launch_for(definition, cwd, sandboxed)
            self.pool.warm(launch, launch.session_folder(cwd), count, for_due_time)
        except StepFailure:
            return  # the run itself will report it

    async def close(self) -> None:
        for task in self._warming:
            task.cancel()
        await self.pool.close()
        await self.places.stop_containers()
        self._keepers.close()
