"""One method for each thing that the API does."""

import copy
import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from rota.client.paging import gathered
from rota.client.transport import Transport, path_part
from rota.core import views
from rota.core.agent_views import ToolAnswer
from rota.core.daemon_views import Backup, Health, MachineSettings, Model, SandboxCheck
from rota.core.log_views import Log, LogEntry, Session, Transcript
from rota.core.overview_views import Period, Stats, Timeline
from rota.core.views import Page
from rota.home import Home

_LONG_POLL = 30
_EVENT_PATIENCE = 45  # the daemon sends a sign of life every 15 seconds


class Client:
    """Wherever a method takes an automation's name, its id does too."""

    def __init__(
        self, target: Home | str, token: str | None = None, near: str | None = None, as_agent: bool = False
    ) -> None:
        """`target` is a local home or a URL. Of automations that share a name, the one around `near` wins."""
        self.transport = Transport(target, token, as_agent)
        self.near = near
        self.user: str | None = None  # for a Super Admin: lists and names keep to this person's things
        self._request = self.transport.request

    @classmethod
    def from_environment(cls, near: str | None = None) -> "Client":
        """The daemon at ROTA_URL, with ROTA_TOKEN; otherwise that of ROTA_HOME."""
        as_agent = bool(os.environ.get("PI_SESSION_ID"))  # Pi sets it for the model's shell, and not for a person's
        return cls(os.environ.get("ROTA_URL") or Home.from_environment(), os.environ.get("ROTA_TOKEN"), near, as_agent)

    def on(self, machine: str, near: str | None = None) -> "Client":
        """For a machine that this daemon has registered. Paths are then that machine's."""
        client = copy.copy(self)
        client.transport, client.near = copy.copy(self.transport), near
        client.transport.machine, client._request = machine, client.transport.request
        return client

    def _named(self, method: str, name: str, tail: str = "", body: object = None, **params: object) -> Any:
        return self._request(
            method, f"automations/{path_part(name)}{tail}", {"near": self.near, "user": self.user, **params}, body
        )

    def _list(self, path: str, params: Mapping[str, object] = {}) -> Any:
        return self._request("GET", path, {**params, "user": self.user})

    def _of_run(self, method: str, id: str, tail: str = "", **params: object) -> Any:
        return self._request(method, f"runs/{path_part(id)}{tail}", params)

    # The daemon

    def health(self) -> Health:
        return self._request("GET", "health")

    def shut_down(self) -> Health:
        return self._request("POST", "shutdown")

    def models(self) -> list[Model]:
        return self._request("GET", "models")["items"]

    def settings(self) -> MachineSettings:
        return self._request("GET", "settings")

    def change_settings(self, changes: Mapping[str, object]) -> MachineSettings:
        """None goes back to the default."""
        return self._request("PATCH", "settings", body=changes)

    def back_up(self, path: str | None = None, with_key: bool = False) -> Backup:
        return self._request("POST", "store/backup", body={"path": path, "with_key": with_key}, slow=True)

    def check_store(self) -> Health:
        return self._request("POST", "store/check", slow=True)

    def check_sandbox(self) -> SandboxCheck:
        return self._request("POST", "sandbox/check", slow=True)

    def prune(self, older_than: str, dry_run: bool = False) -> int:
        return self._request("POST", "store/prune", body={"older_than": older_than, "dry_run": dry_run}, slow=True)[
            "count"
        ]

    # Automations

    def workspaces(self, with_files: bool = False) -> list[views.Workspace]:
        return self._request("GET", "workspaces", {"with_files": with_files})["items"]

    def register_workspace(self, path: str | Path, or_home: bool = False) -> views.Workspace:
        """With `or_home`, a Member who may not use the folder gets their home."""
        return self._request("POST", "workspaces", body={"path": str(path), **({"or_home": True} if or_home else {})})

    def review(self, workspace: str) -> views.Review:
        """What the workspace's `.rota` files would run."""
        return self._request("GET", f"workspaces/{path_part(workspace)}/trust")

    def trust(self, review: views.Review) -> views.Review:
        return self._request("POST", f"workspaces/{review['workspace']}/trust", body={"digest": review["digest"]})

    def automations(
        self,
        workspace: str | None = None,
        search: str | None = None,
        detail: bool = False,
        cursor: str | None = None,
        limit: int | None = None,
    ) -> Page[views.Automation]:
        params = {"workspace": workspace, "search": search, "detail": detail, "cursor": cursor, "limit": limit}
        return self._list("automations", params)

    def all_automations(self, workspace: str | None = None) -> list[views.Automation]:
        return gathered(partial(self.automations, workspace))

    def automation(self, name: str, workspace: str | None = None) -> views.Automation:
        return self._named("GET", name, workspace=workspace)

    def create(self, definition: Mapping[str, object], scope: views.Scope = "workspace") -> views.Automation:
        """Its `workspace` is the id from `register_workspace`."""
        return self._request("POST", "automations", {"scope": scope}, definition)

    def change(self, name: str, expected_revision: int, changes: Mapping[str, object]) -> views.Automation:
        """None removes a key."""
        return self._named("PATCH", name, body={**changes, "expected_revision": expected_revision})

    def replace(self, name: str, expected_revision: int, definition: Mapping[str, object]) -> views.Automation:
        return self._named("PUT", name, body={**definition, "expected_revision": expected_revision})

    def delete(self, name: str) -> views.Automation:
        return self._named("DELETE", name)

    def enable(self, name: str) -> views.Automation:
        return self._named("POST", name, "/enable")

    def pause(self, name: str) -> views.Automation:
        return self._named("POST", name, "/pause")

    def replace_webhook_key(self, name: str) -> views.Automation:
        """Gives it a new `webhook_url`. The old one stops working at once."""
        return self._named("POST", name, "/webhook-key")

    def revisions(self, name: str, cursor: str | None = None, limit: int | None = None) -> Page[views.Revision]:
        return self._named("GET", name, "/revisions", cursor=cursor, limit=limit)

    def why(self, name: str) -> views.Why:
        return self._named("GET", name, "/why")

    def memory(self, name: str) -> str:
        return self._named("GET", name, "/memory")["text"]

    def set_memory(self, name: str, text: str) -> str:
        return self._named("PUT", name, "/memory", {"text": text})["text"]

    def preview(self, definition: Mapping[str, object], count: int = 3) -> views.Preview:
        return self._request("POST", "preview", {"count": count}, definition)

    # Runs

    def start(
        self, name: str, enable: bool = False, inputs: Mapping[str, object] = {}, event: Mapping[str, object] = {}
    ) -> views.Run:
        """Returns the queued run. With `enable`, the daemon enables the automation if the run completes."""
        return self._named("POST", name, "/runs", {"enable": enable, "inputs": inputs, "event": event})

    def run(self, id: str, wait: float = 0) -> views.Run:
        return self._of_run("GET", id, wait=wait)

    def wait(self, id: str) -> views.Run:
        """The run, once it has finished or waits for an approval."""
        while not (run := self.run(id, wait=_LONG_POLL))["finished_at"]:
            if run["status"] == "waiting" and any(step["status"] == "waiting" for step in run["steps"]):
                break
        return run

    def retry(self, id: str) -> views.Run:
        return self._of_run("POST", id, "/retry")

    def approvals(self) -> list[views.Approval]:
        return self._list("approvals")["items"]

    def decide(self, id: str, approve: bool, step: str | None = None, comment: str | None = None) -> views.Run:
        path = f"runs/{path_part(id)}/{'approve' if approve else 'reject'}"
        return self._request("POST", path, body={"step": step, "comment": comment})

    def runs(
        self,
        automation: str | None = None,
        *,
        workspace: str | None = None,
        status: str | None = None,
        needs_attention: bool = False,
        since: str | None = None,
        search: str | None = None,
        cursor: str | None = None,
        limit: int | None = None,
        brief: bool = False,
    ) -> Page[views.Run]:
        """`brief` leaves out the steps of finished runs."""
        only = {
            "workspace": workspace,
            "status": status,
            "needs_attention": needs_attention,
            "since": since,
            "search": search,
            "brief": brief,
        }
        return self._list(
            "runs", {"automation": automation, "near": self.near, **only, "cursor": cursor, "limit": limit}
        )

    def cancel(self, id: str, wait: float = 0) -> views.Run:
        return self._of_run("POST", id, "/cancel", wait=wait)

    def mark_seen(self, id: str) -> int:
        return self._of_run("POST", id, "/seen")["count"]

    def mark_all_seen(self, workspace: str | None = None) -> int:
        return self._request("POST", "runs/seen", {"workspace": workspace, "user": self.user})["count"]

    def log(self, id: str, offset: int = 0, wait: float = 0) -> Log:
        return self._of_run("GET", id, "/log", offset=offset, wait=wait)

    def log_entries(self, id: str, follow: bool = False) -> Iterator[LogEntry]:
        """The whole log so far or, with `follow`, until the run has finished."""
        offset = 0
        while True:
            log = self.log(id, offset, wait=_LONG_POLL if follow else 0)
            yield from log["entries"]
            if log["done"] or (not follow and log["offset"] == offset):
                return
            offset = log["offset"]

    def transcript(self, id: str, offset: int = 0, limit: int | None = None, step: str | None = None) -> Transcript:
        return self._of_run("GET", id, "/transcript", offset=offset, limit=limit, step=step)

    def diff(self, id: str) -> views.Diff:
        return self._of_run("GET", id, "/diff")

    def session(self, id: str, step: str | None = None) -> Session:
        return self._of_run("GET", id, "/session", step=step)

    # Secrets and destinations

    def secrets(self) -> list[views.Secret]:
        return self._request("GET", "secrets")["items"]

    def set_secret(self, name: str, value: str) -> views.Secret:
        return self._request("POST", "secrets", body={"name": name, "value": value})

    def remove_secret(self, name: str) -> views.Secret:
        return self._request("DELETE", f"secrets/{path_part(name)}")

    def destinations(self) -> list[views.Destination]:
        return self._request("GET", "destinations")["items"]

    def set_destination(self, name: str, url: str) -> views.Destination:
        return self._request("POST", "destinations", body={"name": name, "url": url})

    def remove_destination(self, name: str) -> views.Destination:
        return self._request("DELETE", f"destinations/{path_part(name)}")

    def try_destination(self, name: str) -> views.Destination:
        return self._request("POST", f"destinations/{path_part(name)}/test", slow=True)

    # Agents

    def call_schedule_tool(
        self,
        cwd: str,
        arguments: Mapping[str, object],
        can_ask: bool = False,
        consent: str | None = None,
        progress: Callable[[str], object] = lambda text: None,
    ) -> ToolAnswer:
        """If the answer has a `confirm`, put it to the person, and on a yes call again with its digest as `consent`."""
        body = {"cwd": cwd, "arguments": arguments, "can_ask": can_ask, "consent": consent}
        return self.transport.follow("agent/schedule", body, progress)

    def call_tool(
        self,
        name: str,
        workspace: str,
        input: Mapping[str, object],
        folder: str = ".",
        progress: Callable[[str], object] = lambda text: None,
    ) -> views.ToolOutcome:
        body = {"workspace": workspace, "folder": folder, "input": input}
        return self.transport.follow(f"library/tool/{path_part(name)}/call", body, progress)

    # What happened

    def stats(self, workspace: str | None = None, period: Period = "all") -> Stats:
        return self._list("stats", {"workspace": workspace, "period": period})

    def timeline(
        self, workspace: str | None = None, hours_back: float = 24, hours_ahead: float = 12, lanes: int = 20
    ) -> Timeline:
        return self._list(
            "timeline",
            {"workspace": workspace, "hours_back": hours_back, "hours_ahead": hours_ahead, "lanes": lanes},
        )

    def notices(self, unread: bool = False, cursor: str | None = None, limit: int | None = None) -> Page[views.Notice]:
        return self._list("notices", {"unread": unread, "cursor": cursor, "limit": limit})

    def mark_read(self, ids: list[str] | None = None) -> int:
        return self._request("POST", "notices/read", body={"ids": ids})["count"]

    def resend(self, id: str) -> list[views.Delivery]:
        """A notice, or all of a run's."""
        return self._request("POST", f"notices/{path_part(id)}/resend")["items"]

    def events(self, after: int | None = None) -> Iterator[views.Event | None]:
        """Changes as they happen, until the daemon stops. None is a sign of life: at first, and when all is quiet."""
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        with self.transport.open("GET", "events", {}, None, _EVENT_PATIENCE, headers) as response:
            for line in response:
                if line.startswith(b"data: "):
                    yield orjson.loads(line[6:])
                elif line.startswith(b":"):
                    yield None
