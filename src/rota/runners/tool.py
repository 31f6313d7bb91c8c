"""Calls a library tool in a process of its own. The same code serves an agent, a `tool` step and `rota tool run`."""

import asyncio
import contextlib
import json
import marshal
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, cast

from rota.core import limits
from rota.core.expressions import as_text
from rota.core.items import Tool
from rota.core.sandbox import Sandbox
from rota.core.states import Reason
from rota.core.times import duration_words
from rota.core.values import fits_a_variable
from rota.disk import Disk
from rota.library.items import ENTRY_FILES, Item, line_end_problem
from rota.runners.dependencies import Dependencies, declared_in
from rota.runners.job import LEFTOVER_GRACE, StepFailure, ToolResult
from rota.runners.place import Place, over_limit
from rota.runners.runtime import Runtime
from rota.runners.sandbox.places import Places
from rota.settings import Settings

_HOSTS = Path(__file__).with_name("hosts")
_STDERR_BYTES = 4_000


@dataclass(frozen=True)
class ToolCall:
    item: Item
    params: Mapping[str, Any]  # already checked
    cwd: Path
    env: Mapping[str, str]
    timeout: timedelta | None
    stop: asyncio.Future[Reason]
    progress: Callable[[str], None]
    sandbox: Sandbox | None


class _Output:
    """What a tool's process writes. A bash tool's standard output is its result; the hosts write JSON lines."""

    def __init__(self, call: ToolCall, raw: bool) -> None:
        self._progress, self._raw = call.progress, raw
        self.stdout, self.stderr, self._line = bytearray(), b"", b""
        self.record: dict[str, Any] | None = None
        self.too_large: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def out(self, data: bytes) -> None:
        if self.too_large.done():
            return
        self.stdout += data
        if len(self.stdout) > limits.STEP_OUTPUT_BYTES:
            self.too_large.set_result(None)
        elif not self._raw and b"\n" in data:
            *lines, self.stdout = self.stdout.split(b"\n")
            for line in lines:
                with contextlib.suppress(ValueError, TypeError, RecursionError):  # a child of the tool's can write here
                    record = json.loads(line, parse_constant=lambda _: None)
                    if "progress" in record:
                        self._progress(str(record["progress"]))
                    elif isinstance(record, dict) and "text" in record:
                        self.record = record

    def err(self, data: bytes) -> None:
        self.stderr = (self.stderr + data)[-_STDERR_BYTES:]
        if self._raw:
            *lines, self._line = (self._line[-_STDERR_BYTES:] + data).split(b"\n")
            for line in lines:
                self._progress(line.decode(errors="replace"))

    def note(self, data: bytes) -> None:
        self._progress(data.decode(errors="replace").rstrip())

    def result(self, code: int | None) -> ToolResult:
        text, said = (
            self.stdout.decode(errors="replace").removesuffix("\n"),
            self.stderr.decode(errors="replace").strip(),
        )
        if self.record:
            return ToolResult(as_text(self.record["text"]), bool(self.record.get("failed")), self.record.get("details"))
        if self._raw and code == 0:
            return ToolResult(text)
        how = f"exited with code {code}" + ("" if self._raw else " and no result")
        return ToolResult(f"The tool {how}" + (f": {said or text}" if said or text else "."), failed=True)


class ToolRunner:
    def __init__(self, settings: Settings, places: Places, runtime: Callable[[], Runtime], grace: float) -> None:
        self._places, self._runtime, self._grace = places, runtime, grace
        self._dependencies = Dependencies(settings, places)

    async def _installed(self, call: ToolCall) -> list[str]:
        """The folders of a Python tool's dependencies."""
        entry = Path(call.item.folder) / ENTRY_FILES["python"]
        script = Disk(guarded=call.item.confined).read(entry).decode("utf-8-sig", errors="replace")
        needed = declared_in(script, entry)
        return await self._dependencies.folders(needed, call.sandbox, call.env, call.stop, call.progress)

    def _command(self, call: ToolCall, place: Place, language: str, folders: list[str]) -> tuple[list[str], bytes]:
        """Its command line, and its input."""
        entry = Path(call.item.folder) / ENTRY_FILES[language]
        if language == "bash":
            if problem := line_end_problem(entry, call.item.files.read(entry.name)):
                raise StepFailure(Reason.LIBRARY, problem)
            return [place.program("bash"), "--norc", str(entry)], b""
        if language == "python":
            argv = [place.program("python3"), "-I", str(_HOSTS / "python.py"), call.item.folder, *folders]
            return argv, marshal.dumps(dict(call.params), 2)
        argv = [place.program("node"), str(_HOSTS / "typescript.mjs"), str(self._runtime().pi), str(entry)]
        return argv, json.dumps({"id": os.urandom(8).hex(), "params": call.params}).encode() + b"\n"

    async def call(self, call: ToolCall) -> ToolResult:
        language = cast(Tool, call.item.front).language or ""
        output = _Output(call, raw=language == "bash")
        try:
            env = {**call.env, **(_as_variables(call.params) if language == "bash" else {})}
            folders = await self._installed(call) if language == "python" else []
            place = await self._places.get(
                call.sandbox and replace(call.sandbox, items=(*call.sandbox.items, *folders))
            )
            argv, order = self._command(call, place, language, folders)
            if call.stop.done():
                return ToolResult("The tool was stopped.", failed=True, stopped=call.stop.result())
            process = await place.start(
                argv, env, call.cwd, output.out, output.err, talk=bool(order), notes=output.note
            )
        except (StepFailure, OSError) as failure:
            return ToolResult(str(failure), failed=True)
        process.feed(order)
        endings: list[asyncio.Future[Any]] = [process.exited, call.stop, output.too_large]
        await asyncio.wait(
            endings, timeout=call.timeout.total_seconds() if call.timeout else None, return_when=asyncio.FIRST_COMPLETED
        )
        exited = process.exited.done()
        confirmed = await process.end(LEFTOVER_GRACE if exited else self._grace)
        if process.error:
            return ToolResult(f"The tool could not start: {process.error.strerror}.", failed=True)
        if process.exceeded:
            result = ToolResult(over_limit(process.exceeded), failed=True, reason=Reason.SANDBOX_LIMIT)
        elif output.too_large.done():
            result = ToolResult(
                f"The tool's result is too large; the limit is {limits.STEP_OUTPUT_BYTES >> 20} MiB.", failed=True
            )
        elif exited:
            result = output.result(process.exited.result())
        elif call.stop.done():
            result = ToolResult("The tool was stopped.", failed=True, stopped=call.stop.result())
        else:
            words = f"The tool was stopped at its timeout of {duration_words(call.timeout or timedelta())}."
            result = ToolResult(words, failed=True, stopped=Reason.TIMEOUT)
        return result if confirmed else ToolResult(result.text, failed=True, confirmed=False)


def _as_variables(params: Mapping[str, Any]) -> dict[str, str]:
    variables = {f"INPUT_{name.upper().replace('-', '_')}": as_text(value) for name, value in params.items()}
    for name, value in variables.items():
        if not fits_a_variable(value):
            raise StepFailure(
                Reason.START,
                f"{name} holds a NUL, or over {limits.VARIABLE_BYTES:,} bytes, which a bash tool cannot take.",
            )
    return variables
