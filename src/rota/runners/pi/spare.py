"""A Pi process between runs, holding a fresh session ready."""

import asyncio
import json
import os
import uuid
from collections.abc import Coroutine
from datetime import UTC, datetime
from pathlib import Path

from rota.core.times import iso
from rota.home import open_private
from rota.runners.environment import Stamp
from rota.runners.pi.agent_folder import RENEWAL_SECONDS
from rota.runners.pi.launch import Launch
from rota.runners.pi.rpc import Json, PiRefused, Rpc
from rota.runners.process import Keepers

_GUARD_COMMAND = "rota-unattended"
_START_PATIENCE = 60  # a stale lock on Pi's auth.json holds its start up for half a minute
_REPLY_PATIENCE = 5
_EXIT_GRACE = 2.0


def _in_background(work: Coroutine[None, None, None]) -> asyncio.Task[None]:
    """Its failure matters only to a run that comes to wait for it."""
    task = asyncio.create_task(work)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task


class Spare:
    def __init__(self, launch: Launch, cwd: Path, keepers: Keepers, sessions: Path) -> None:
        self.launch, self.cwd, self._sessions = launch, cwd, sessions
        self.runs = 0
        self.retirement: asyncio.TimerHandle | None = None
        # Pi starts in the session that the run will use, so extensions and MCP servers start only once.
        self._stamp, self.session = self._new_session(cwd)
        self.rpc = Rpc(keepers, [*launch.argv, "--session", str(self.session)], launch.env, launch.cwd)
        self.prepared = _in_background(self._start(cwd))

    @property
    def is_ready(self) -> bool:
        return self.prepared.done() and not self.rpc.process.exited.done()

    def prepare(self, cwd: Path) -> None:
        """Starts to make a fresh session in `cwd`, after any preparation that is under way."""
        self.cwd = cwd
        self.prepared = _in_background(self._switch(cwd, self.prepared))

    async def fresh_state(self, cwd: Path) -> Json:
        """Pi's state, in an unused session that has read today's files. Also proves that the process answers."""
        await asyncio.shield(self.prepared)
        if (self.cwd, self._stamp) != (cwd, self.launch.folder.session_stamp(cwd)):
            self.prepare(cwd)
            await asyncio.shield(self.prepared)
        async with asyncio.timeout(_REPLY_PATIENCE):
            state: Json = await self.rpc.call("get_state")
        if state["messageCount"] or state["sessionFile"] != str(self.session):
            raise PiRefused("Pi's session is not fresh.")
        return state

    def _new_session(self, cwd: Path) -> tuple[Stamp, Path]:
        """A session file that has only a header gives a new session in any folder that we choose."""
        id = str(uuid.uuid4())
        path = self._sessions / f"{id}.jsonl"
        header = {"type": "session", "version": 3, "id": id, "timestamp": iso(datetime.now(UTC)), "cwd": str(cwd)}
        with open(path, "x", opener=open_private) as file:
            file.write(json.dumps(header) + "\n")
        return self.launch.folder.session_stamp(cwd), path

    async def _start(self, cwd: Path) -> None:
        async with asyncio.timeout(_START_PATIENCE):
            await self._check_guard()
        if self._stamp != self.launch.folder.session_stamp(cwd):  # Pi writes some of its files on its first start
            await self._switch(cwd, None)

    async def _switch(self, cwd: Path, earlier: asyncio.Task[None] | None) -> None:
        if earlier:
            await earlier
        async with asyncio.timeout(_START_PATIENCE):
            self._forget_session()
            self._stamp, self.session = self._new_session(cwd)
            if (await self.rpc.call("switch_session", sessionPath=str(self.session)))["cancelled"]:
                raise PiRefused("An extension refused to start a new session.")
            await self._check_guard()

    async def _check_guard(self) -> None:
        if all(command["name"] != _GUARD_COMMAND for command in (await self.rpc.call("get_commands"))["commands"]):
            raise PiRefused("Rota's guard did not load in Pi.")

    def give_session(self, path: Path) -> None:
        """A second name for the file, so that it is the run's from the first message on, even across a crash."""
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if path.exists():  # of an earlier try
            path.rename(path.with_suffix(f".{os.urandom(3).hex()}.jsonl"))
        os.link(self.session, path)

    def _forget_session(self) -> None:
        self.session.unlink(missing_ok=True)

    async def end(self, grace: float = _EXIT_GRACE) -> bool:
        self.prepared.cancel()
        # Pi finishes a renewal before it quits. Killed sooner, it would have spent the old token and lost the new.
        if self.launch.folder.may_be_renewing_a_login():
            grace = max(grace, RENEWAL_SECONDS)
        confirmed = await self.rpc.process.end(grace)
        self._forget_session()
        return confirmed

    async def leave(self) -> bool:
        """Ends Pi, and lets what it started live on."""
        self.rpc.process.close_stdin()
        await asyncio.wait([self.rpc.process.exited], timeout=_EXIT_GRACE)
        if not self.rpc.process.exited.done():
            return await self.end()
        self.rpc.process.release()
        self._forget_session()
        return True
