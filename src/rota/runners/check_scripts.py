"""Notices when an agent changes a script that its automation's check runs."""

import contextlib
import os
from dataclasses import replace

from rota.core import checks
from rota.core.result import Result
from rota.core.states import Reason, Status
from rota.disk import GUARDED
from rota.runners.job import Job


class CheckScripts:
    def __init__(self, job: Job) -> None:
        """Before the agent starts."""
        check = job.definition.check if job.definition.tier != "read_only" else None
        self._job = job
        self._before = {name: self._stamp(name) for name in checks.scripts_of(check or "")}

    def _stamp(self, name: str) -> tuple[int, int, int] | None:
        """No link is followed in a sandbox's folder."""
        path = self._job.cwd / name
        with contextlib.suppress(OSError, ValueError):
            found = GUARDED.lstat(os.path.normpath(path) if self._job.sandbox else os.path.realpath(path))
            return found.st_ino, found.st_size, found.st_ctime_ns
        return None

    def judge(self, result: Result) -> Result:
        if not (edited := [name for name, stamp in self._before.items() if self._stamp(name) != stamp]):
            return result
        self._job.log.add(self._job.key, "note", f"{checks.EDITED} It is {', '.join(edited)}.")
        if result.status is Status.COMPLETED:
            return replace(result, reason=Reason.CHECK_EDITED)
        return replace(result, error=f"{result.error or ''} {checks.EDITED}".strip())
