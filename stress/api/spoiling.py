"""Generated requests. Most keep all but a little of a sound one: a wholly generated one names nothing that exists."""

import contextlib
import inspect
import random
import re
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import hypothesis
import requests
import schemathesis
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi.checks import response_schema_conformance

from rota.web import server, visit
from stress import mutation
from stress.api.request import Request

_READ_KEY = re.compile(r'(?:query|form)(?:\.get\(|\.getlist\(|\[)"(\w+)"|"(\w+)" in (?:visit\.)?(?:query|form)')
_TYPED = ["sample", "1", "30d", "on", "a: [1, b]", '{"a": [1]}', "2031-03-20T12:00", "/scratch/project"]
_ADDRESSES = ("url", "searxng_url", "value")  # the last is a destination's, in its form


class Spoiler:
    """For one route."""

    def __init__(self, chance: random.Random) -> None:
        self._chance = chance

    def spoiled(self, sound: Request) -> Request:
        made = sound
        for _ in range(self._chance.choice([1, 1, 1, 2, 3])):
            made = self._in_path(made) if self._chance.random() < 0.1 else self._changed(made)
        return replace(made, body=_on_our_servers(made.body, sound.body))

    def misfit(self, response: requests.Response) -> str | None:
        return None

    def _changed(self, request: Request) -> Request:
        raise NotImplementedError

    def _in_path(self, request: Request) -> Request:
        parts = request.path.split("/")
        at = self._chance.randrange(1 if request.is_page else 3, len(parts))
        parts[at] = quote(mutation.text(self._chance, [parts[at]])[:2000], safe="%", errors="surrogatepass")
        return replace(request, path="/".join(parts))


def _on_our_servers(body: Any, sound: Any) -> Any:
    """An address is the sound one with more at its end, or has no colon, and so names no host."""
    if not isinstance(body, dict):
        return body
    kept = dict(body)
    for key in _ADDRESSES:
        ours = sound.get(key) if isinstance(sound, dict) else None
        if isinstance(given := body.get(key), str) and given != ours:
            kept[key] = f"{ours}/{given}" if ours and len(given) % 2 else given.replace(":", "")
    return kept


class ApiSpoiler(Spoiler):
    """Takes its values from Schemathesis."""

    def __init__(self, chance: random.Random, operation: Any, count: int) -> None:
        super().__init__(chance)
        self._operation, self._cases = operation, _cases(operation, count, chance.getrandbits(32)) if count else []

    def _changed(self, request: Request) -> Request:
        chance, way = self._chance, self._chance.random()
        if not self._cases or (request.body and way < 0.3):
            return replace(request, body=request.body and mutation.data(chance, request.body))
        case = chance.choice(self._cases)
        query, headers = (dict(each) if hasattr(each, "keys") else {} for each in (case.query, case.headers))
        body = None if isinstance(case.body, schemathesis.core.NotSet) else case.body
        if way > 0.8:
            path = case.formatted_path if way > 0.9 else request.path
            return replace(request, path=path, query=query, body=body, headers=request.headers | headers)
        if isinstance(body, dict) and isinstance(request.body, dict):
            request = replace(request, body=request.body | self._one_of(body))
        return replace(request, query=request.query | self._one_of(query))

    def _one_of(self, keys: dict[str, Any]) -> dict[str, Any]:
        return dict([self._chance.choice(list(keys.items()))]) if keys else {}

    def misfit(self, response: requests.Response) -> str | None:
        case = self._operation.Case(path_parameters=dict.fromkeys(re.findall(r"{(\w+)}", self._operation.path), "x"))
        try:
            case.validate_response(response, checks=[response_schema_conformance])
        except FailureGroup as group:
            return f"the answer does not fit the document: {group.exceptions[0].message[:400]}"
        return None


def _cases(operation: Any, count: int, seed: int) -> list[Any]:
    cases: list[Any] = []
    for mode in schemathesis.GenerationMode:

        @hypothesis.seed(seed)
        @hypothesis.settings(
            max_examples=(count + 1) // 2,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(operation.as_strategy(generation_mode=mode))
        def keep(case: Any) -> None:
            cases.append(case)

        # A route with no parameters cannot be called wrongly.
        with contextlib.suppress(hypothesis.errors.Unsatisfiable, schemathesis.core.control.SkipTest):
            keep()
    return cases


class PageSpoiler(Spoiler):
    """No document describes a page, so the keys that it takes are read from its module's source."""

    def __init__(self, chance: random.Random, route: str) -> None:
        super().__init__(chance)
        module = next(
            module
            for module in server._MODULES
            for method, path, _ in module.page.all
            if route == f"Page {method} {path}"
        )
        source = inspect.getsource(module) + inspect.getsource(visit)
        self._keys = sorted({"".join(groups) for groups in _READ_KEY.findall(source)} | {"offset"})

    def _changed(self, request: Request) -> Request:
        chance = self._chance
        part = "body" if request.method == "POST" and chance.random() < 0.85 else "query"
        fields = dict(getattr(request, part) or {})
        key = chance.choice(list(fields) if fields and chance.random() < 0.7 else self._keys)
        way, others = chance.random(), [value for value in fields.values() if value and isinstance(value, str)]
        if way < 0.1:
            fields.pop(key, None)
        elif way < 0.3:
            fields[key] = chance.choice(_TYPED + others)
        elif way < 0.5:
            fields[key] = str(mutation.data(chance, None))
        else:
            fields[key] = mutation.text(chance, [str(fields[key])] if fields.get(key) else _TYPED)
        headers = {"HX-Request": "true"} if chance.random() < 0.1 else request.headers
        return replace(request, headers=headers, **{part: fields})
