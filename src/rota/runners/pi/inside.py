"""An agent's bash and file tools, in a process inside its sandbox. What that process says is not trusted."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import Callable
from pathlib import Path

from rota.core import limits
from rota.core.states import Reason
from rota.runners.job import Job, StepFailure, Stopped
from rota.runners.pi.rpc import Json
from rota.runners.place import Running, over_limit
from rota.runners.sandbox.places import Inside

_HOST = Path(__file__).parents[1] / "hosts/pi_tools.mjs"
_BLOCK_KEYS = {"text": ("type", "text"), "image": ("type", "data", "mimeType")}
_STDERR_BYTES = 2_000


def _failure(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}], "failed": True}


def _blocks(content: list[Json]) -> list[Json]:
    return [{key: str(block[key]) for key in _BLOCK_KEYS[block["type"]]} for block in content]


class InsideTools:
    def __init__(self, job: Job, place: Inside, pi: Path) -> None:
        self._job, self._pi, self.place = job, pi, place
        self._process: Running | None = None
        self._calls: dict[int, tuple[asyncio.Future[Json], Callable[[list[Json]], None]]] = {}
        self._ids, self._starting = itertools.count(), asyncio.Lock()
        self._line, self._stderr = bytearray(), b""
        self._notes: list[Json] = []
        self._confirmed, self._ended, self._loaded = True, False, False
        self.unfit: str | None = None  # why no call can work

    async def start(self) -> Running:
        """It loads while the model thinks. A command can kill it, and the next call then starts another."""
        async with self._starting:
            if self._process and self._process.exited.done():
                await self._end_process(0)
            if self._ended:
                raise StepFailure(Reason.SANDBOX, "The step has ended.")
            if not self._process:
                job, argv = self._job, [self.place.program("node"), str(_HOST), str(self._pi)]
                env = {**(job.variables if job.definition.tier == "mutate" else {}), **job.env, "PI_OFFLINE": "1"}
                self._line.clear()
                self._process = await self.place.start(
                    argv, env, job.cwd, self._read, self._read_stderr, talk=True, notes=self._note
                )
            return self._process

    async def call(self, question: Json, progress: Callable[[list[Json]], None]) -> Json:
        try:
            process = await self.start()
        except StepFailure as failure:
            return _failure(str(failure))
        id, answer = next(self._ids), asyncio.get_running_loop().create_future()
        self._calls[id] = answer, progress
        process.write(json.dumps({**question, "id": id}).encode() + b"\n")
        try:
            await self._job.unless_stopped(asyncio.wait([answer, process.exited], return_when=asyncio.FIRST_COMPLETED))
        except Stopped:
            return _failure("The run is stopping.")
        finally:
            del self._calls[id]
        if answer.done():
            return dict(answer.result())
        if process.exceeded:
            return _failure(over_limit(process.exceeded))
        said = process.error or self._stderr.decode(errors="replace")
        if not self._loaded:
            self.unfit = f"Pi's tools did not start in the sandbox. {said}"
        return _failure(f"The sandbox ended during this call. {said}")

    async def end(self, grace: float) -> bool:
        """True if every process that was ever inside is confirmed gone."""
        async with self._starting:
            self._ended = True
            await self._end_process(grace)
        return self._confirmed

    async def _end_process(self, grace: float) -> None:
        if process := self._process:
            self._process = None
            if not self._job.stop.done():
                process.close_stdin()
            self._confirmed &= await process.end(grace)

    def _read(self, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        for end in ends:
            with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
                self._hear(json.loads(self._line + end))
            self._line.clear()
        self._line += rest
        if len(self._line) > limits.STEP_OUTPUT_BYTES:
            self._line.clear()
            for answer, _ in self._calls.values():
                if not answer.done():
                    answer.set_result(_failure("The result is too large."))

    def _hear(self, record: Json) -> None:
        if "loaded" in record:
            self._loaded = True
            return
        answer, progress = self._calls[record["id"]]
        if "progress" in record:
            progress(_blocks(record["progress"]))
        elif not answer.done():
            answer.set_result({"content": _blocks(record["content"]) + self._notes, "failed": bool(record["failed"])})
            self._notes = []

    def _note(self, data: bytes) -> None:
        """The model is told too, with the next result, or it would only try again."""
        text = data.decode(errors="replace").rstrip()
        self._job.log.add(self._job.key, "note", text)
        self._notes.append({"type": "text", "text": text})

    def _read_stderr(self, data: bytes) -> None:
        self._stderr = (self._stderr + data)[-_STDERR_BYTES:]
