"""Notices when an agent changes a script that its automation's check runs."""

import contextlib
import hashlib
import os
from dataclasses import replace
from pathlib import Path

from rota.core import checks
from rota.core.result import Result
from rota.core.states import Reason, Status
from rota.disk import GUARDED
from rota.runners.job import Job

_READ_BYTES = 1 << 20


class CheckScripts:
    def __init__(self, job: Job) -> None:
        """Before the agent starts."""
        check = job.definition.check if job.definition.tier != "read_only" else None
        self._job = job
        self._before = {name: self._stamp(name) for name in checks.scripts_of(check or "")}

    def _stamp(self, name: str) -> bytes | int | None:
        """Of its content, so that a `chmod` or a `git stash` and back is no change. A large program is not read."""
        job = self._job
        with contextlib.suppress(OSError, ValueError):
            path = Path(os.path.realpath(job.cwd / name))
            inside = [str(job.cwd), job.sandbox.workspace, *job.sandbox.paths] if job.sandbox else ["/"]
            if not any(map(path.is_relative_to, inside)):
                return None  # the agent cannot change it, and must learn nothing of it
            with GUARDED.open(path, hard_links=True) as file:
                if (found := os.fstat(file.fileno())).st_size > _READ_BYTES:
                    return found.st_ctime_ns
                return hashlib.sha256(file.read(_READ_BYTES)).digest()
        return None

    def judge(self, result: Result) -> Result:
        if not (edited := [name for name, stamp in self._before.items() if self._stamp(name) != stamp]):
            return result
        self._job.log.add(self._job.key, "note", f"{checks.EDITED} It is {', '.join(edited)}.")
        if result.status is Status.COMPLETED:
            return replace(result, reason=Reason.CHECK_EDITED)
        # A failure gets the reason too, or a second try or `continue_on_failure` would go on to a green.
        reason = Reason.CHECK_EDITED if result.is_plain_failure and not self._job.stop.done() else result.reason
        return replace(result, reason=reason, error=f"{result.error or ''} {checks.EDITED}".strip())
