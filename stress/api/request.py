"""One request to the API or the dashboard, and what is wrong with its answer."""

import json
import reprlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlencode

import requests

_PATIENCE = 60
_EXPLAINED = (502, 503)  # these name the machine or the part that is missing
_SHORT = reprlib.Repr()
_SHORT.maxstring, _SHORT.maxdict, _SHORT.maxlist = 300, 80, 20


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict[str, Any] = field(default_factory=dict)
    body: Any = None  # JSON or, for a page, a form's fields; bytes go as they are
    headers: dict[str, str] = field(default_factory=dict)
    token: str = ""
    origin: str = ""

    @classmethod
    def to(cls, method: str, target: str, **more: Any) -> "Request":
        path, _, query = target.partition("#")[0].partition("?")
        return cls(method, path, dict(parse_qsl(query)), **more)

    @property
    def is_page(self) -> bool:
        return not self.path.startswith("/api/")

    def content(self) -> bytes | str | None:
        if self.body is None or isinstance(self.body, bytes):
            return self.body
        return _encoded(self.body) if self.is_page else json.dumps(self.body, default=repr)

    def __str__(self) -> str:
        return _SHORT.repr({"path": self.path, "query": self.query, "headers": self.headers, "body": self.body})


@dataclass(frozen=True)
class Answer:
    kind: str  # as it is counted
    fault: str | None = None
    html: str = ""

    @property
    def worked(self) -> bool:
        return self.kind in ("2xx", "3xx")


def _encoded(fields: dict[str, Any]) -> str:
    return urlencode(fields, doseq=True, errors="surrogatepass")


def send(request: Request, misfit: Callable[[requests.Response], str | None]) -> Answer:
    query = dict(request.query)
    if "wait" in query and _is_a_wait(query["wait"]):
        query["wait"] = 0.01  # waiting as long as it was asked to is no hang
    kind = "application/x-www-form-urlencoded" if request.is_page else "application/json"
    try:
        with requests.request(
            request.method,
            f"{request.origin}{request.path}?{_encoded(query)}",
            data=request.content(),
            headers={**request.headers, "Content-Type": kind, "Authorization": f"Bearer {request.token}"},
            stream=True,
            timeout=_PATIENCE,
            allow_redirects=False,
        ) as response:
            return _judged(response, misfit)
    except (requests.exceptions.InvalidHeader, UnicodeError):
        return Answer("unsendable")
    except requests.RequestException as error:
        return Answer("none", f"no answer: {error!r}")


def _is_a_wait(value: Any) -> bool:
    try:
        return 0 < float(value[-1] if isinstance(value, list) else value) <= 300
    except (ValueError, TypeError, IndexError, OverflowError):
        return False


def _judged(response: requests.Response, misfit: Callable[[requests.Response], str | None]) -> Answer:
    status, media_type = response.status_code, response.headers.get("Content-Type", "")
    kind = str(status) if status in _EXPLAINED else f"{status // 100}xx"
    if media_type.startswith("text/event-stream"):  # which never ends
        return Answer(kind)
    text = response.content.decode(errors="replace")
    if kind == "5xx":
        return Answer(kind, f"{status} {text[:200] if 'html' not in media_type else ''}")
    if '"failed":true,"details"' in text and "html" not in media_type:  # a tool's refusal comes with a 200
        return Answer("refused by a tool")
    if media_type.startswith("application/json"):
        return Answer(kind, misfit(response))
    return Answer(kind, html=text if media_type.startswith("text/html") else "")
