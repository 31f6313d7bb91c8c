"""A sound request for every route, which names real things. Most are the cases that the benchmarks time."""

import contextlib
import sqlite3
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from benchmarks.wide import cases
from benchmarks.wide.calls import Api, Case, Page, Tool
from benchmarks.wide.owner import Owner
from rota import __version__
from rota.client.library import LibraryClient
from rota.fleet.messages import HOLDER
from stress.api.request import Request, send
from tests.harness import wait_until

_AS_A_WORKER = {HOLDER: "the-holder-of-this-step"}
_OFFER = {"worker": "sample", "version": __version__, "workspaces": ["project"]}
_REPORT = {
    "number": 1,
    "log": [{"step": "main", "kind": "stdout", "text": "Working.\n"}],
    "session_from": 0,
    "session": "e30K",
    "spent": {"micros": 5, "tokens": 10, "unpriced_tokens": 0},
    "asks": True,
}
_RESULT = {
    "status": "completed",
    **dict.fromkeys(("output", "stderr", "summary", "remember", "model", "thinking"), "Done."),
    **dict.fromkeys(("reason", "error", "exit_code", "verdict")),
    "usage": {"input": 5, "output": 5, "cost_micros": 5},
    "data": {"count": 1},
    "exact": {"content": "e30K", "data": {"count": 1}},
    "sighting": {"digest": "abc", "text": "Seen."},
}
_INPUTS = {"count": {"type": "number", "default": 1}, "tags": {"type": "list", "default": []}}
_WORK = [
    {"notify": "Hello.", "at": "2099-01-01T09:00:00Z"},
    {"prompt": "Work.", "inputs": _INPUTS, "cron": "0 9 * * 1-5"},
    {"command": "true", "webhook": True},
    {"steps": [{"id": "ok", "approval": "Go on?"}, {"id": "then", "command": "true"}]},
]


class OfFleet(Api):
    """Goes to the second daemon, which has Temporal. Its runs wait for a worker, so it never settles."""


class FleetPage(OfFleet, Page):
    pass


_MORE = [
    OfFleet("GET /workers"),
    FleetPage("GET /workers"),
    OfFleet("GET /work"),
    OfFleet("POST /work/{new_step}", _OFFER),
    OfFleet("GET /work/{new_taken_step[id]}/items/{new_taken_step[digest]}"),
    OfFleet("POST /work/{new_taken_step[id]}/reports", _REPORT),
    OfFleet("POST /work/{new_taken_step[id]}/reports", _REPORT | {"result": _RESULT}),
    *(Api("POST /automations", {"name": "{new_name}", "workspace": "{workspace}", **work}) for work in _WORK),
    Api("POST /automations/{job}/runs", {"inputs": {"count": 2, "tags": ["a"]}}),
    Api("POST /hooks/{hook_key}", {"ref": "main", "commits": [{"id": 1}]}),
    Api("POST /imports", {"system": "pi-web", "path": "{new_pi_web}"}),
    *(Api("POST /library", {"kind": kind, "name": "{new_name}"}) for kind in ("tool", "task", "workflow")),
    *(
        Api("POST /agent/schedule", {"cwd": "{folder}", "arguments": {"action": case.what, **(case.given or {})}})
        for case in cases.ALL
        if isinstance(case, Tool)
    ),
    # For the forms that they show.
    Page("GET /runs/{new_waiting}"),
    Page("GET /runs/{new_failed}"),
    Page("GET /automations/{hook}"),
    Page("GET /automations/{job}/start?like={run}"),
    Page("GET /library/global/tool/{tool}"),
    Page("GET /library/global/workflow/{workflow}"),
    *(Page(f"GET {path}?machine={{machine}}") for path in ("/", "/runs", "/automations", "/library")),
]
CASES: list[Case] = [case for case in (*cases.ALL, *_MORE) if isinstance(case, Api)]


@dataclass
class Stock(Owner):
    def request(self, case: Case) -> Request:
        what, given, token = case.filled(self)
        method, target = what.split()
        fleet = isinstance(case, OfFleet)
        return Request.to(
            method,
            target if isinstance(case, Page) else f"/api/v1{target}",
            body=None if method == "GET" else given or {},
            headers=_AS_A_WORKER if fleet else {},
            token=self.other.token if fleet else token,
            origin=self.other.url if fleet else self.rota.url,
        )

    @cached_property
    def job(self) -> str:
        self._run(job := self._add(command="true", inputs=_INPUTS, every="1d"))
        return job

    @property
    def new_draft(self) -> dict[str, str]:
        self.settle()  # or another run would take the model's reply
        return super().new_draft

    @cached_property
    def talkative_run(self) -> str:
        self.settle()
        return super().talkative_run

    @cached_property
    def _skill_there(self) -> str:
        return LibraryClient(self.other.api).create("skill", self.new_name)["name"]

    @property
    def new_step(self) -> str:
        """That waits for a worker. The id is read from the store, so that no worker need take it from Temporal."""
        there = self.other.api
        for run in there.runs(status="queued,starting,running")["items"]:
            there.cancel(run["id"])
        with contextlib.closing(sqlite3.connect(f"file:{self.other.home.store}?mode=ro", uri=True)) as store:
            earlier = set(store.execute("SELECT id FROM assignments"))
            job = self.other.add(self.new_name, prompt="Work.", skills=[self._skill_there], runs_on="gpu")
            there.start(job["id"])
            return wait_until(lambda: set(store.execute("SELECT id FROM assignments")) - earlier).pop()[0]

    @property
    def new_taken_step(self) -> dict[str, Any]:
        id, orders = self.new_step, list[Any]()
        request = self.request(OfFleet(f"POST /work/{id}", _OFFER))
        wait_until(lambda: send(request, lambda answer: orders.append(answer.json())).worked)
        return {"id": id, "digest": orders[-1]["items"][0]["digest"]}
