"""HTTP to a daemon, over its Unix socket or TCP. On the standard library, which is quick to import."""

import http.client
import json
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import orjson

from rota.core.errors import Invalid, Unreachable, error_in
from rota.home import Home

Params = Mapping[str, object]
_PATIENCE = 120.0


def path_part(text: str) -> str:
    return quote(text, safe="", errors="replace")


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str, timeout: float | None) -> None:
        super().__init__("localhost", timeout=timeout)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(self._path)
        self.sock.settimeout(self.timeout)


class Transport:
    """Each request has its own connection, so one transport serves many threads, and nothing is sent twice."""

    def __init__(self, target: Home | str, token: str | None = None, as_agent: bool = False) -> None:
        self.headers = {"Rota-Agent": "1"} if as_agent else {}  # sent with every request
        self.machine: str | None = None  # one that the daemon at `target` forwards to
        self.target, self.token = target, token and token.strip()
        if self.token and not (self.token.isascii() and self.token.isprintable()):
            raise Invalid("The token holds characters that no token has. `rota token` prints it.")

    def _connect(self, timeout: float | None) -> tuple[http.client.HTTPConnection, str]:
        if isinstance(self.target, Home):
            return _UnixConnection(json.loads(self.target.address.read_bytes())["socket"], timeout), ""
        with suppress(ValueError, http.client.InvalidURL):
            url = urlsplit(self.target.strip())
            if url.scheme in ("http", "https") and url.hostname and url.port != 0:
                kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
                return kind(url.netloc.encode("idna").decode(), timeout=timeout), quote(url.path.rstrip("/"), "/%")
        raise Invalid(f"{self.target!r} is not a daemon's address; write it like http://127.0.0.1:7682")

    @contextmanager
    def open(
        self,
        method: str,
        path: str,
        params: Params,
        body: object,
        timeout: float | None,
        headers: Mapping[str, str] = {},
    ) -> Iterator[http.client.HTTPResponse]:
        query = urlencode(
            {key: value for key, value in params.items() if value is not None and value is not False}, errors="replace"
        )
        headers = {
            "Content-Type": "application/json",
            **headers,
            **self.headers,
            **({"Authorization": f"Bearer {self.token}"} if self.token else {}),
        }
        content, connection, sent = _encoded(body), None, False
        try:
            connection, base = self._connect(timeout)
            connection.connect()
            base += f"/api/v1/machines/{path_part(self.machine)}" if self.machine else ""
            sent = True
            connection.request(method, f"{base}/api/v1/{path}?{query}", content, headers)
            response = connection.getresponse()
            if response.status >= 300:
                raise error_in(response.read()) or _stranger(response)
            yield response
        except (OSError, http.client.HTTPException) as error:
            raise self._unreachable(error, sent, method) from None
        finally:
            if connection:
                connection.close()

    def request(
        self, method: str, path: str, params: Params | None = None, body: object = None, *, slow: bool = False
    ) -> Any:
        """`slow` waits for as long as the daemon needs."""
        params = params or {}
        wait = params.get("wait")
        timeout = None if slow else _PATIENCE + (wait if isinstance(wait, int | float) else 0)
        with self.open(method, path, params, body, timeout) as response:
            try:
                return orjson.loads(response.read())
            except orjson.JSONDecodeError:
                raise _stranger(response) from None

    def follow(self, path: str, body: object, progress: Callable[[str], object]) -> Any:
        """For a reply in JSON lines: progress, and then the result."""
        with self.open("POST", path, {}, body, None) as response:
            for record in map(orjson.loads, response):
                if "progress" not in record:
                    return record
                progress(record["progress"])
            raise ConnectionError("the reply was cut short")

    def _unreachable(self, error: Exception, sent: bool, method: str) -> Unreachable:
        if sent:
            doubt = "" if method == "GET" else " The request may have taken effect; look before you repeat it."
            who = f"The daemon, or the machine {self.machine} behind it," if self.machine else "The daemon"
            return Unreachable(f"{who} stopped answering ({error}).{doubt} `rota status` shows whether it is running.")
        if isinstance(self.target, Home):
            return Unreachable(
                f"The daemon is not running for {self.target.root}. Start it with `rota up --detach`, "
                "or keep it running with `rota service install`."
            )
        return Unreachable(f"No daemon answers at {self.target} ({error}). Start it there with `rota up`.")


def _encoded(body: object) -> bytes | None:
    """As UTF-8: escapes would treble the size of other scripts, and take a prompt past the limit on a body."""
    try:
        return None if body is None else json.dumps(body, ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        before = error.object[: error.start][-40:]
        raise Invalid(f"The text after {before!r} is not UTF-8. Convert it, and try again.") from None


def _stranger(response: http.client.HTTPResponse) -> Unreachable:
    return Unreachable(f"The address answered {response.status} {response.reason}, and not as a Rota daemon does.")
