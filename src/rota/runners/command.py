"""Runs a command with bash, and leaves nothing behind."""

import asyncio
import codecs
import hashlib
import signal
from collections import deque
from dataclasses import replace

from rota.core import limits
from rota.core.changes import Sighting
from rota.core.log_views import LogKind
from rota.core.result import Exact, Result
from rota.core.states import Reason, Status
from rota.runners.job import LEFTOVER_GRACE, Job, StepFailure, Stopped, unconfirmed
from rota.runners.place import Place, Running, over_limit
from rota.runners.process import Process

_LINGER = 0.2  # lets `> >(tee log)` and its like finish writing


class Capture:
    """One output stream: passed to the log as it comes, with its head and tail kept."""

    def __init__(self, job: Job, kind: LogKind, watched: bool = False) -> None:
        # More than is shown, so that a credential at the cut is still whole when it is scrubbed.
        self._kept = 2 * (limits.WATCHED_CHARS if watched else limits.OUTPUT_CHARS)
        self._digest = hashlib.sha256() if watched else None
        self._job, self._kind = job, kind
        self._exact = bytearray() if kind == "stdout" and job.step.piped else None
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._head: list[str] = []
        self._tail: deque[str] = deque()
        self._size = self._tail_size = 0

    def __call__(self, data: bytes) -> None:
        if self._digest:
            self._digest.update(data)
        if self._exact is not None and len(self._exact) <= limits.STEP_OUTPUT_BYTES:  # a little over is enough to tell
            self._exact += data
        text = self._decode(data, not data)
        self._job.log.stream(self._job.key, self._kind, text)
        if self._size < self._kept:
            self._head.append(text)
        else:
            self._tail.append(text)
            self._tail_size += len(text)
            while self._tail_size - len(self._tail[0]) > self._kept:
                self._tail_size -= len(self._tail.popleft())
        self._size += len(text)

    def shown(self, limit: int = limits.OUTPUT_CHARS) -> str:
        self(b"")
        self._job.log.flush(self._job.key)
        head, tail = "".join(self._head), "".join(self._tail)
        kept = head + tail if len(head) + len(tail) == self._size else self._job.redactor.join_ends(head, tail)
        return self._job.redactor.shown(kept.removesuffix("\n"), limit, dropped=self._size - len(kept))

    def exact(self) -> Exact | None:
        return None if self._exact is None else Exact(bytes(self._exact))

    def sighting(self) -> Sighting | None:
        return Sighting(self._digest.hexdigest(), self.shown(limits.WATCHED_CHARS)) if self._digest else None


async def run_command(job: Job, place: Place, grace: float) -> Result:
    stdout, stderr = Capture(job, "stdout", job.step.watched), Capture(job, "stderr")
    argv = [place.program("bash"), "--norc", "-c", "--", job.task.text]
    given = job.task.given.passed_on.content if job.task.given else b""
    process = await place.start(argv, {**job.variables, **job.env}, job.cwd, stdout, stderr, talk=bool(given))
    if given:
        process.feed(given)
    try:
        code = await job.unless_stopped(process.exited)
        if process.error:
            raise StepFailure(Reason.START, f"The command could not start in {job.cwd}: {process.error.strerror}.")
        confirmed = await _tidy(job, process)
        result = _ended(job, code, stdout, stderr) if code is not None else None
        if result and process.exceeded:
            error = over_limit(process.exceeded)
            result = replace(result, status=Status.FAILED, reason=Reason.SANDBOX_LIMIT, error=error)
    except Stopped:
        confirmed = await process.end(grace)
        result = Result.stopped(job.stop.result(), output=stdout.shown())
    return result if result and confirmed else replace(unconfirmed(), output=stdout.shown())


async def _tidy(job: Job, process: Running) -> bool:
    if not process.gone.done():
        await asyncio.wait([process.gone], timeout=_LINGER)
    if job.definition.keep_processes and not job.sandbox and isinstance(process, Process) and not process.gone.done():
        process.release()
        return True
    return await process.end(LEFTOVER_GRACE)


def _ended(job: Job, code: int, out: Capture, err: Capture) -> Result:
    stdout, stderr = out.shown(), err.shown()
    result = Result(
        Status.COMPLETED,
        output=stdout,
        stderr=stderr,
        exit_code=code if code >= 0 else 128 - code,
        sighting=out.sighting(),
        exact=out.exact(),
    )
    if code == 0:
        return result
    how = f"exited with code {code}" if code > 0 else f"was ended by signal {-code} ({signal.strsignal(-code)})"
    if job.step.is_check:
        error = job.error(f"The check {how}:\n{stdout}\n{stderr}".strip(":\n"))
        return replace(result, status=Status.FAILED, reason=Reason.CHECK, error=error)
    said = stderr.strip() or stdout.strip()
    error = job.error(f"The command {how}" + (f": {said}" if said else "."))
    return replace(result, status=Status.FAILED, reason=Reason.EXIT_CODE, error=error)
