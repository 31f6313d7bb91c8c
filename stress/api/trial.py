"""Takes one route at a time through its sound requests, and then through generated ones."""

import contextlib
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click
import schemathesis

from benchmarks.wide.calls import Case
from benchmarks.wide.surface import reached_by
from rota.core.errors import RotaError
from stress.api.forms import offered_by
from stress.api.request import Answer, Request, send
from stress.api.spoiling import ApiSpoiler, PageSpoiler, Spoiler
from stress.api.stock import CASES, OfFleet, Stock
from stress.cell import Options

_NOT_MADE = (RotaError, click.ClickException, LookupError)  # a thing that a case names


class Trial:
    def __init__(self, owner: Stock, options: Options) -> None:
        self._owner, self._count, self._chance = owner, options.requests, random.Random(options.seed)
        self._member = self._new_member()
        self._document = schemathesis.openapi.from_dict(owner.api.transport.request("GET", "openapi.json"))
        self._cases, self._offered = defaultdict[str | None, list[Case]](list), defaultdict[str | None, list](list)
        for case in CASES:
            self._cases[reached_by(case.name)].append(case)
        self._made: dict[tuple[int, bool], Request] = {}
        self._faults: dict[str, str] = {}  # of the present route, by how they begin
        self.answers, self.served, self.served_changed = Counter[str](), set[str](), set[str]()

    def _new_member(self) -> Stock:
        added = self._owner.new_user
        return replace(self._owner, title=added["name"], token=added["token"], folder=Path(added["home"]))

    def faults_of(self, route: str) -> Iterator[str]:
        if not (cases := self._cases[route]):
            yield f"{route}: it has no sound request. Add a case to benchmarks/wide/cases."
            return
        spoiler = self._spoiler(route)
        self._made.clear()
        self._faults.clear()
        try:
            self._member.people.account()
        except RotaError:  # a form on the page of people has disabled them
            self._member = self._new_member()
        # Every sound page is read, for its forms. A second try has new things, as earlier requests spoil some.
        wanted = cases if self._count and route.startswith("Page") else cases[:1]
        refusals = [self._refusal(case, spoiler) and self._refusal(case, spoiler) for case in wanted]
        if all(refusals):
            yield f"{route}: it never did its work. {refusals[0]}"
        else:
            self.served.add(route)
        for _ in range(self._count):
            if sound := self._sound(route):
                answer = self._send(request := spoiler.spoiled(sound), spoiler)
                if answer.worked and request != sound and reached_by(_name(request)) == route:
                    self.served_changed.add(route)
        yield from (f"{route}: {fault}" for fault in self._faults.values())

    def _send(self, request: Request, spoiler: Spoiler) -> Answer:
        answer = send(request, spoiler.misfit)
        self.answers[answer.kind] += 1
        if answer.fault:
            self._faults.setdefault(answer.fault[:40], f"{answer.fault}\n    {request}")
        if answer.worked and request.method != "GET":
            self._made.clear()  # what they name may be used up
        return answer

    def _refusal(self, case: Case, spoiler: Spoiler) -> str | None:
        """Why the case did not work as it is."""
        try:
            request = self._owner.request(case)
        except _NOT_MADE as error:
            why = f"{case.name} could not be prepared: {error!r}"
        else:
            if (answer := self._send(request, spoiler)).worked:
                self._learn_from(request, answer)
                return None
            why = f"{answer.kind} for {request}"
        self._restock()
        return why

    def _restock(self) -> None:
        """A copy has none of the cached things. The folder may have been shared, which puts its runs in a sandbox."""
        self._owner = replace(self._owner, folder=self._owner.new_folder)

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
                self._restock()
                return None
            self._made[key] = replace(request, token=self._member.token) if by_member else request
        return self._made[key]


def _name(request: Request) -> str:
    kind, path = ("Page", request.path) if request.is_page else ("API", request.path.removeprefix("/api/v1"))
    return f"{kind} {request.method} {path}"
