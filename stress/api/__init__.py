"""Generated requests to every route of the API and the dashboard, as the owner and as a Member."""

import contextlib
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import schemathesis

from benchmarks.wide.calls import Case
from benchmarks.wide.surface import offered, reached_by
from rota.core.errors import RotaError
from rota.testing import ScriptedModel
from stress.api.forms import offered_by
from stress.api.request import Answer, Request, send
from stress.api.spoiling import ApiSpoiler, PageSpoiler, Spoiler
from stress.api.stock import CASES, OfFleet, Stock
from stress.cell import SCRATCH, Options
from tests.fleets import Temporal
from tests.harness import Rota
from tests.receivers import Webhook

_LEFT_OUT = {"API POST /shutdown": "it would end the daemon"}
_NOT_MADE = (RotaError, click.ClickException, LookupError)  # a thing that a case names


class _Inert(Rota):
    def _spawn(self, argv: list[str], *rest: Any) -> Any:
        return super()._spawn([str(Path(__file__).with_name("inert_daemon.py"))], *rest)


def run(options: Options) -> Iterator[str]:
    routes = [each for each in offered() if each.startswith(("API", "Page")) and options.wants(each)]
    routes = [each for each in routes if each not in _LEFT_OUT]
    (elsewhere := SCRATCH / "other").mkdir()
    temporal = Temporal(elsewhere, durable=False).start()
    with ScriptedModel() as model, Webhook() as receiver:
        rota = _Inert(SCRATCH, model, options.cache_dir).start()
        other = _Inert(elsewhere, model, options.cache_dir).start(temporal_address=temporal.address)
        rota.add("canary", command="touch canary")
        if rota.run("canary")["output"] != "{}" or (rota.workspace / "canary").exists():
            yield "The daemon runs commands, so it is given no generated ones."
            return
        trial = _Trial(Stock("the owner", rota, rota.token, rota.workspace, model, receiver, other), options)
        # Pages come first, while the home is as people leave it; and reads before writes, since they show the forms.
        for route in sorted(routes, key=lambda each: (each.startswith("API"), each.split()[1] != "GET")):
            yield from trial.faults_of(route)
        for daemon in (rota, other):
            daemon.api.check_store()
            daemon.stop()
            if "Traceback" in daemon.errors():
                yield f"The daemon's log has a traceback:\n{daemon.errors()[-6000:]}"
    temporal.kill()
    answers = ", ".join(f"{count:,} {kind}" for kind, count in sorted(trial.answers.items()))
    print(f"  {len(routes)} routes; {answers}")
    print(f"  {len(trial.served)} did their work, and {len(trial.served_changed)} also with generated input")
    if options.requests and (plain := sorted(trial.served - trial.served_changed)):
        print(f"  Only as they were: {', '.join(plain)}")
    print(*(f"  Left out: {route}, as {why}" for route, why in _LEFT_OUT.items()), sep="\n")


class _Trial:
    def __init__(self, owner: Stock, options: Options) -> None:
        self._owner, self._count, self._chance = owner, options.requests, random.Random(options.seed)
        self._member = self._new_member()
        self._document = schemathesis.openapi.from_dict(owner.api.transport.request("GET", "openapi.json"))
        self._cases, self._offered = defaultdict[str | None, list[Case]](list), defaultdict[str | None, list](list)
        for case in CASES:
            self._cases[reached_by(case.name)].append(case)
        self._made: dict[tuple[int, bool], Request] = {}
        self.answers, self.served, self.served_changed = Counter[str](), set[str](), set[str]()

    def _new_member(self) -> Stock:
        added = self._owner.new_user
        return replace(self._owner, title=added["name"], token=added["token"], folder=Path(added["home"]))

    def faults_of(self, route: str) -> Iterator[str]:
        if not (cases := self._cases[route]):
            yield f"{route}: it has no sound request. Add a case to benchmarks/wide/cases."
            return
        spoiler, faults, last = self._spoiler(route), dict[str, str](), ""
        self._made.clear()

        def attempt(request: Request) -> Answer:
            answer = send(request, spoiler.misfit)
            self.answers[answer.kind] += 1
            if answer.fault:
                faults.setdefault(answer.fault[:40], f"{route}: {answer.fault}\n    {request}")
            if answer.worked and request.method != "GET":
                self._made.clear()  # what they name may be used up
            return answer

        for case in cases if self._count and route.startswith("Page") else cases[:1]:
            for _ in range(2):
                try:
                    answer = attempt(sound := self._owner.request(case))
                except _NOT_MADE as error:
                    answer, last = Answer("none"), f"{case.name} could not be prepared: {error!r}"
                else:
                    last = f"{answer.kind} for {sound}"
                if answer.worked:
                    self.served.add(route)
                    self._learn_from(sound, answer)
                    break
                self._owner = replace(self._owner)  # with new things, as earlier requests have spoiled some
        if route not in self.served:
            yield f"{route}: it never did its work. {last}"
            return
        for _ in range(self._count):
            if sound := self._sound(route):
                answer = attempt(request := spoiler.spoiled(sound))
                if answer.worked and request != sound and reached_by(_name(request)) == route:
                    self.served_changed.add(route)
        yield from faults.values()

    def _spoiler(self, route: str) -> Spoiler:
        kind, method, path = route.split()
        if kind == "Page":
            return PageSpoiler(self._chance, route)
        operation = self._document[f"/api/v1{path.replace(':path', '')}"][method]
        return ApiSpoiler(self._chance, operation, self._count)

    def _learn_from(self, page: Request, answer: Answer) -> None:
        for request in offered_by(page, answer.html) if self._count else ():
            if request not in (known := self._offered[reached_by(_name(request))]):
                known.append(request)

    def _sound(self, route: str) -> Request | None:
        chance, by_member = self._chance, self._chance.random() < 0.25
        if self._offered[route] and chance.random() < 0.6:
            request = chance.choice(self._offered[route])
            return replace(request, token=self._member.token) if by_member else request
        case = chance.choice(self._cases[route])
        by_member &= not isinstance(case, OfFleet)
        if (key := (id(case), by_member)) not in self._made:
            if by_member:
                with contextlib.suppress(*_NOT_MADE):
                    self._made[key] = self._member.request(case)
                    return self._made[key]
            try:
                request = self._owner.request(case)
            except _NOT_MADE:
                self._owner = replace(self._owner)
                return None
            self._made[key] = replace(request, token=self._member.token) if by_member else request
        return self._made[key]


def _name(request: Request) -> str:
    kind, path = ("Page", request.path) if request.is_page else ("API", request.path.removeprefix("/api/v1"))
    return f"{kind} {request.method} {path}"
