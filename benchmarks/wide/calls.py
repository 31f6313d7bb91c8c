"""The four kinds of case. A `{name}` in any of a case's texts stands for that attribute of the `Seat`."""

import http.client
import json
import shlex
import subprocess
import sys
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any
from urllib.parse import urlencode, urlsplit

from benchmarks.measuring import require
from benchmarks.wide.seat import Seat
from tests.harness import ROTA

Call = Callable[[], int]  # does it once, checks that it worked, and gives the bytes of the answer


class _Names(dict[str, Any]):
    """Asks the seat once for each name, so that a case which names a new thing twice means one thing."""

    def __init__(self, seat: Seat) -> None:
        self._seat = seat

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, getattr(self._seat, name))

    def fill(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.fill(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.fill(inner) for inner in value]
        return value.format_map(self) if isinstance(value, str) else value


@dataclass(frozen=True)
class Case:
    what: str
    given: Any = None  # the body, form, standard input or further arguments
    _: KW_ONLY
    needs: str = ""  # names things that must be made first, though the call does not mention them
    token: str = "{token}"
    note: str = ""  # tells cases with one name apart
    grows: str = ""  # why its time must grow with the home

    prefix = ""

    @property
    def name(self) -> str:
        return f"{self.prefix} {self.what}" + (f" ({self.note})" if self.note else "")

    def filled(self, seat: Seat) -> tuple[str, Any, str]:
        """Its `what`, `given` and `token`. The things that they name now exist."""
        _, what, given, token = _Names(seat).fill([self.needs, self.what, self.given, self.token])
        return what, given, token

    def prepare(self, seat: Seat) -> Call:
        """What is done here is not timed."""
        return partial(self._call, seat, *self.filled(seat))

    def _call(self, seat: Seat, what: str, given: Any, token: str) -> int:
        raise NotImplementedError

    def _require(self, worked: bool, seat: Seat, answer: bytes | str) -> None:
        require(worked, f"{self.name} failed for {seat.title}: {answer[-1500:]!r}")


class Api(Case):
    prefix, _base, _type = "API", "/api/v1", "application/json"

    def _encode(self, given: Any) -> str:
        return json.dumps(given)

    def _call(self, seat: Seat, what: str, given: Any, token: str) -> int:
        method, path = what.split()
        connection = http.client.HTTPConnection(urlsplit(seat.rota.url).netloc, timeout=600)
        headers = {"Authorization": f"Bearer {token}", "Content-Type": self._type}
        connection.request(method, self._base + path, self._encode(given or {}) if method != "GET" else None, headers)
        with connection.getresponse() as response:
            answer = response.readline() if path.endswith(("/events", "/cards")) else response.read()  # endless
        connection.close()
        self._require(response.status < 400 and b'"failed":true,"details"' not in answer, seat, answer)
        return len(answer)


class Page(Api):
    prefix, _base, _type = "Page", "", "application/x-www-form-urlencoded"

    def _encode(self, given: Any) -> str:
        return urlencode(given)


@dataclass(frozen=True)
class Command(Case):
    prefix = "rota"
    code: int = 0

    def _call(self, seat: Seat, what: str, given: Any, token: str) -> int:
        remote = {} if token == seat.rota.token else {"ROTA_URL": seat.rota.url, "ROTA_TOKEN": token}
        done = subprocess.run(
            [sys.executable, ROTA, *shlex.split(what)],
            input=(given or "").encode(),
            env=seat.rota.env | remote,
            cwd=seat.folder,
            capture_output=True,
        )
        self._require(done.returncode == self.code, seat, done.stdout + done.stderr)
        return len(done.stdout)


class Tool(Case):
    """As Pi's extension calls it."""

    prefix = "Tool"

    def _call(self, seat: Seat, what: str, given: Any, token: str) -> int:
        answer = seat.api.call_schedule_tool(str(seat.folder), {"action": what, **(given or {})})
        self._require(not answer["failed"], seat, answer["text"])
        return len(json.dumps(answer))
