"""Where a program starts: on this machine as the daemon's account, or in a sandbox."""

import asyncio
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal, Protocol

from rota.core.states import Reason
from rota.runners.job import StepFailure
from rota.runners.process import Keepers, Sink
from rota.runners.runtime import Runtime

Program = Literal["bash", "python3", "node", "uv"]


class Running(Protocol):
    """One program and all its descendants, as `Process` describes them."""

    error: OSError | None
    exceeded: str | None
    exited: asyncio.Future[int | None]
    gone: asyncio.Future[bool]

    def write(self, data: bytes) -> None: ...

    def feed(self, data: bytes) -> None: ...

    def close_stdin(self) -> None: ...

    async def end(self, grace: float) -> bool: ...


def over_limit(setting: str) -> str:
    what = "memory, with its files in /tmp," if setting == "sandbox_memory" else "processes and threads"
    return f"The sandbox was stopped, because it had more {what} than the setting `{setting}` allows."


class Place(Protocol):
    env: Mapping[str, str]  # what every program here starts from

    def program(self, name: Program) -> str: ...

    async def start(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        stdout: Sink,
        stderr: Sink,
        *,
        talk: bool = False,
        notes: Sink | None = None,
    ) -> Running:
        """`env` is added to the place's own. A StepFailure means that nothing was run.

        What a sandbox refuses it is told to `notes`, or else to `stderr`.
        """


@lru_cache(maxsize=8)
def _bash_on(path: str | None) -> str:
    return shutil.which("bash", path=path) or "/bin/bash"


class Host:
    def __init__(self, keepers: Keepers, env: Mapping[str, str], runtime: Callable[[], Runtime]) -> None:
        self._keepers, self.env, self._runtime = keepers, env, runtime

    def program(self, name: Program) -> str:
        if name == "uv":
            import uv

            return uv.find_uv_bin()
        if name == "node":
            return str(self._runtime().node)
        return sys.executable if name == "python3" else _bash_on(self.env.get("PATH"))

    async def start(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        stdout: Sink,
        stderr: Sink,
        *,
        talk: bool = False,
        notes: Sink | None = None,
    ) -> Running:
        program = shutil.which(argv[0], path=self.env.get("PATH")) or argv[0]
        if not program.startswith("/"):
            raise StepFailure(Reason.START, f"{program} is not installed, or not on the PATH")
        return self._keepers.start([program, *argv[1:]], {**self.env, **env}, cwd, stdout, stderr, talk=talk)
