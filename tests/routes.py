"""Calls any route of the OpenAPI document, as anyone."""

import json
from dataclasses import dataclass

import httpx


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    rule: str | None
    parameters: tuple[tuple[str, str, bool], ...]  # the name, where it goes, and whether it is required

    def __str__(self):
        return f"{self.method} {self.path.removeprefix('/api/v1')}"


def operations(rota):
    with http_as(rota, rota.token) as http:
        paths = http.get("/api/v1/openapi.json").json()["paths"]
    return [
        Operation(
            method.upper(),
            path,
            about.get("x-rule"),
            tuple((each["name"], each["in"], each["required"]) for each in about.get("parameters", [])),
        )
        for path, methods in paths.items()
        for method, about in methods.items()
    ]


def http_as(rota, token):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(base_url=rota.url, headers=headers, trust_env=False, timeout=60)


def call(http, operation, given=None, body=None):
    """The status and text of the answer. Of an endless stream, only the status."""
    given, stand_ins = given or {}, {"kind": "skill", "cwd": "/no/such/folder"}
    values = {
        place: {
            name: given.get(name, stand_ins.get(name, "nothing"))
            for name, where, required in operation.parameters
            if where == place and (required or name in given)
        }
        for place in ("path", "query")
    }
    path = operation.path.format(**values["path"])
    with http.stream(operation.method, path, params=values["query"], json=body) as answer:
        endless = answer.headers.get("content-type", "").startswith("text/event-stream")
        return answer.status_code, "" if endless else answer.read().decode()


def events_until(http, is_last):
    """All that the stream holds, from its start."""
    found = []
    with http.stream("GET", "/api/v1/events", headers={"Last-Event-ID": "0"}) as stream:
        for line in stream.iter_lines():
            if line.startswith("data: "):
                found.append(json.loads(line.removeprefix("data: ")))
                if is_last(found[-1]):
                    break
    return found
