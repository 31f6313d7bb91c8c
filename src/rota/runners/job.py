"""One step of one run, with all that a runner needs to execute it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from rota.core import limits
from rota.core.budget import Spend
from rota.core.definition import Definition
from rota.core.flow import Task
from rota.core.graph import Step
from rota.core.redact import Redactor
from rota.core.result import Result
from rota.core.sandbox import Sandbox
from rota.core.states import Reason, Status
from rota.library.items import Item
from rota.runners.log import RunLog
from rota.runners.strays import MARKER

T = TypeVar("T")
LEFTOVER_GRACE = 2.0  # seconds, for what a program that has ended left running


class Stopped(Exception):
    """The job was asked to stop while it waited."""


class StepFailure(Exception):
    """The step cannot go on, for a known reason."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class ToolResult:
    text: str
    failed: bool = False
    details: Any = None
    confirmed: bool = True  # its processes are known to be gone
    stopped: Reason | None = None
    reason: Reason = Reason.TOOL  # of a failure


@dataclass(frozen=True)
class ServedTool:
    """A tool that Pi only declares. Its calls come back to Python, so that no library code runs inside Pi."""

    declaration: Mapping[str, Any]  # name, label, description, and parameters as a JSON Schema
    call: Callable[["Job", Mapping[str, Any]], Awaitable[ToolResult]]


class Meter(Protocol):
    """A run's account against its budgets."""

    def charge(self, spend: Spend) -> None: ...

    def catch_up(self) -> asyncio.Future[None] | None:
        """What to wait for before `refusal`, if the account is kept on another machine."""

    def refusal(self) -> str | None:
        """Why no further model call may be made."""


@dataclass
class Job:
    run_id: str
    automation_id: str
    definition: Definition
    task: Task
    cwd: Path
    folder: Path  # private to the run; made when first needed
    log: RunLog
    redactor: Redactor
    stop: asyncio.Future[Reason]
    secrets: Mapping[str, str]
    memory: str
    meter: Meter
    tools: Mapping[str, ServedTool]
    skills: Sequence[Item]
    sandbox: Sandbox | None

    @property
    def step(self) -> Step:
        return self.task.step

    @property
    def key(self) -> str:
        return self.task.key

    @property
    def variables(self) -> dict[str, str]:
        """For the step's commands and tools, and never for Pi itself."""
        return {**self.secrets, **self.task.env}

    @property
    def env(self) -> dict[str, str]:
        return {MARKER: self.run_id, "ROTA_AUTOMATION": self.definition.name}

    async def unless_stopped(self, work: Awaitable[T]) -> T:
        """Waits for `work`, or raises Stopped. The work itself is not cancelled."""
        future: asyncio.Future[Any] = asyncio.ensure_future(work)
        if not future.done():
            await asyncio.wait([future, self.stop], return_when=asyncio.FIRST_COMPLETED)
        if not future.done():
            future.add_done_callback(lambda late: late.cancelled() or late.exception())
            raise Stopped
        result: T = future.result()
        return result

    def progress(self, text: str) -> None:
        self.log.stream(self.key, "progress", text.rstrip("\n") + "\n")

    def error(self, text: str) -> str:
        return self.redactor.shown(text, limits.ERROR_CHARS)


def ask_to_stop(stop: asyncio.Future[Reason], cause: Reason) -> None:
    """The first cause stands."""
    if not stop.done():
        stop.set_result(cause)


def unconfirmed() -> Result:
    message = (
        "Rota could not confirm that every process of this run has ended. Look for leftovers before running it again."
    )
    return Result(Status.UNKNOWN, Reason.SURVIVORS, message)
