"""How a step or a whole run ended."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rota.core.changes import Sighting
from rota.core.states import Reason, Status, stopped_status
from rota.core.usage import FREE, Usage
from rota.core.views import Verdict


@dataclass(frozen=True)
class Exact:
    """What later steps get: neither scrubbed nor shortened. A thousand items may read it, so it is decoded once."""

    content: bytes
    data: Any = None

    @classmethod
    def of(cls, output: str | None, data: Any = None) -> "Exact":
        return cls(f"{output}\n".encode(errors="replace") if output else b"", data)

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.content).digest()

    @cached_property
    def output(self) -> str:
        return self.content.decode(errors="replace").removesuffix("\n")

    @cached_property
    def structured(self) -> Any:
        """Its data; failing that, its output if that is a JSON object or list."""
        if self.data is None and self.content[:100].lstrip()[:1] in (b"{", b"["):
            try:
                return json.loads(self.content)
            except (ValueError, RecursionError):
                return None
        return self.data


@dataclass(frozen=True)
class Result:
    """Its text is scrubbed and bounded, but for `exact`."""

    status: Status
    reason: Reason | None = None
    error: str | None = None
    output: str | None = None
    stderr: str | None = None
    exit_code: int | None = None
    verdict: Verdict | None = None
    model: str | None = None
    thinking: str | None = None
    usage: Usage = FREE
    summary: str | None = None
    data: Any = None
    remember: str | None = None
    checked: bool = False
    told: bool = False  # its output was a notice, so it needs no other
    branch: str | None = None
    sighting: Sighting | None = None  # of a watched command
    difference: str | None = None  # from the last completed run's sighting
    exact: Exact | None = None

    @property
    def is_plain_failure(self) -> bool:
        """One that a step may try again after, or handle."""
        failed = self.status in (Status.FAILED, Status.TIMED_OUT)
        return failed and self.reason not in (Reason.BUDGET, Reason.CHECK_EDITED)

    @classmethod
    def stopped(cls, cause: Reason, error: str | None = None, output: str | None = None) -> "Result":
        return cls(stopped_status(cause), cause, error, output)

    @cached_property
    def passed_on(self) -> Exact:
        return self.exact or Exact.of(self.output, self.data)
