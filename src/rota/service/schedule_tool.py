"""The `schedule` tool, as Pi, MCP clients and unattended runs call it. The rules for agents are applied here."""

import hashlib
import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from rota.core import consent, phrases, schedule_replies
from rota.core.agent_views import Question, ToolAnswer
from rota.core.definition import Definition
from rota.core.errors import Invalid, NotFound, Refused, RotaError
from rota.core.schedule_call import ScheduleCall, in_call_words
from rota.core.states import Status
from rota.core.validation import checked
from rota.core.views import Automation, Run, Scope
from rota.service import (
    access,
    audit,
    bounds,
    budgets,
    editing,
    gate,
    projects,
    revising,
    run_files,
    runs,
    showing,
    stored,
    workspaces,
)
from rota.service.context import AGENT, Context
from rota.service.stored import Ref
from rota.store import automations, history, users
from rota.store.database import Row

_MOST_LISTED = 200
_MOST_HISTORY = 50
_QUEUE_PATIENCE = 3  # an unattended caller holds a slot, and may be what the run waits for
_AUDITED_AS = {  # as the routes that do the same
    "create": "create_automation",
    "update": "change_automation",
    "enable": "enable_automation",
    "disable": "pause_automation",
    "cancel": "delete_automation",
    "run_now": "start_run",
    "trust": "trust_project",
}


@dataclass(frozen=True)
class Caller:
    project: str  # a folder
    can_ask: bool = False  # a person is there
    consent: str | None = None  # the digest of the question that they said yes to
    own: Definition | None = None  # in an unattended run, its automation's
    sponsor: str | None = None


class _Ask(Exception):
    def __init__(self, question: Question) -> None:
        self.question = question


async def call(
    ctx: Context, caller: Caller, arguments: Mapping[str, Any], progress: Callable[[str], None]
) -> ToolAnswer:
    user = users.get(ctx.db, ctx.actor.user)  # a run may have begun before its owner's role changed
    ctx = replace(ctx, actor=replace(AGENT, user=user["id"], role=user["role"], sponsor=caller.sponsor))
    try:
        request = checked(ScheduleCall, arguments)
        if caller.own and caller.own.tier != "mutate" and request.action not in ("list", "history"):
            raise Refused(f"At the {caller.own.tier} tier this tool can only list jobs and show their history.")
        return await _Actions(ctx, caller, request, progress).perform()
    except _Ask as ask:
        return {"text": "", "failed": False, "details": {}, "confirm": ask.question}
    except RotaError as error:
        return _answer((in_call_words(error) if isinstance(error, Invalid) else error).message, failed=True)


def _answer(text: str, failed: bool = False, **details: Any) -> ToolAnswer:
    return {"text": text, "failed": failed, "details": details, "confirm": None}


class _Actions:
    def __init__(self, ctx: Context, caller: Caller, request: ScheduleCall, progress: Callable[[str], None]) -> None:
        self._ctx, self._caller, self._request, self._progress = ctx, caller, request, progress
        self._user = users.get(ctx.db, ctx.actor.user)["name"]
        workspace = workspaces.register(ctx, caller.project)
        self._workspace, self._path = workspace["id"], workspace["path"]
        projects.sync(ctx, self._workspace)
        self._has_saved = False  # an error after that does not undo it

    async def perform(self) -> ToolAnswer:
        request = self._request
        act: Callable[[], Awaitable[ToolAnswer]] = getattr(self, f"do_{request.action}")
        if request.action not in _AUDITED_AS:
            return await act()
        entry = audit.Entry(self._ctx, _AUDITED_AS[request.action])
        entry.begin({"name": request.name, "id": request.id, "path": self._path})
        try:
            answer = await act()
        except (_Ask, RotaError):
            if not self._has_saved:
                entry.withdraw()
            raise
        details = answer["details"]
        entry.write(self._ctx.actor, details.get("job") or details.get("run") or {"path": self._path})
        return answer

    async def do_create(self) -> ToolAnswer:
        own, request = self._caller.own, self._request
        keys = request.changes(None) | {
            "workspace": self._workspace,
            "budget": own.written().get("budget") if own else None,
            **({"sandbox": True} if own and own.sandbox else {}),
        }
        definition = Definition.read(keys, self._ctx.settings.timezone)
        marked = self._path != os.path.expanduser("~") and any(
            os.path.isdir(f"{self._path}/{name}") for name in (".pi", ".rota")
        )
        scope: Scope = request.scope or ("project" if marked else "global")
        # What would be refused anyway is refused before anybody is asked.
        editing.require_room(self._ctx, scope, self._workspace)
        revising.require_free_name(self._ctx, definition, "")
        await revising.accept(self._ctx, definition, None)
        self._seek_consent(definition, None)
        return await self._set_going("Created", await editing.create(self._ctx, keys, scope))

    async def do_update(self) -> ToolAnswer:
        row = self._job(to_use=True)
        if self._request.scope and (self._request.scope == "global") != (row["scope"] == "global"):
            raise Invalid.field("scope", "cannot change; cancel the job and create another")
        changes = self._request.changes(stored.definition_of(row))
        old, new = editing.proposed(self._ctx, row, changes, whole=False)
        if new == old:
            return self._shown("No change to", showing.current(self._ctx, row["id"]))
        self._require_within_own(new)
        gate.require_trusted(self._ctx, row)
        await revising.accept(self._ctx, new, old)
        self._seek_consent(new, row)
        job = await editing.edit(self._ctx, Ref(row["id"]), row["revision"], changes, whole=False)
        never_on = not (row["enabled"] or row["paused_by"] or row["terminated"])
        left_off = row["paused_by"] == "user" or (never_on and not row["made_by_agent"])
        if left_off or job["terminated"]:
            return self._shown("Updated", job)
        return await self._set_going("Updated", job)

    async def do_enable(self) -> ToolAnswer:
        row = self._job(to_use=True)
        if not row["enabled"] and not row["held"] and row["terminated"] != "once":
            self._seek_consent(stored.definition_of(row), row)
        gate.require_free_to_start(self._ctx, row)
        if row["tested"] or not row["needs_test"]:
            return self._shown("Enabled", gate.enable(self._ctx, row))
        return await self._set_going("Tested", showing.current(self._ctx, row["id"]))

    async def do_disable(self) -> ToolAnswer:
        return self._shown("Disabled", gate.pause(self._ctx, self._job()))

    async def do_cancel(self) -> ToolAnswer:
        job = editing.delete(self._ctx, Ref(self._job()["id"]))
        return _answer(f"Cancelled {job['name']} ({job['id']}). Its history stays.", job=job)

    async def do_run_now(self) -> ToolAnswer:
        row = self._job(to_use=True)
        if row["terminated"]:
            raise Refused(
                f"{row['name']!r} is terminated: it has {phrases.state(showing.brief(row))}. It is not run again."
            )
        if row["paused_by"] == "consent" or gate.is_unvouched(self._ctx, row):
            self._seek_consent(stored.definition_of(row), row)
        run = await self._run(row["id"], enable=False)
        return _answer(
            schedule_replies.run(run), failed=bool(run["finished_at"]) and run["status"] != Status.COMPLETED, run=run
        )

    async def do_list(self) -> ToolAnswer:
        rows = automations.seen_from(self._ctx.db, self._ctx.actor.user, self._workspace, _MOST_LISTED + 1)
        jobs, review = [showing.brief(row) for row in rows[:_MOST_LISTED]], projects.review(self._ctx, self._workspace)
        return _answer(schedule_replies.listing(jobs, len(rows) > _MOST_LISTED, review), jobs=jobs)

    async def do_history(self) -> ToolAnswer:
        limit, db = min(self._request.limit, _MOST_HISTORY), self._ctx.db
        if self._request.id:
            filters = [history.Filter(automation=self._job(deleted_too=True)["id"])]
        else:
            elsewhere = [
                row
                for row in automations.seen_from(db, self._ctx.actor.user, None, _MOST_LISTED)
                if row["workspace"] != self._workspace
            ]
            filters = [
                history.Filter(within=self._workspace),
                *(history.Filter(automation=row["id"]) for row in elsewhere),
            ]
        found = [run for only in filters for run in history.page(db, only, None, limit)[0]]
        found = sorted(found, key=lambda run: run["queued_at"], reverse=True)[:limit]
        return _answer(schedule_replies.history(found), runs=found)

    async def do_trust(self) -> ToolAnswer:
        review = projects.review(self._ctx, self._workspace)
        if not (news := phrases.review(review)):
            return _answer("\n".join([f"Nothing new to trust in {self._path}/.rota.", *review["problems"]]))
        self._ask(f"Trust these files in {self._path} to run unattended?", news, review["digest"])
        projects.trust(self._ctx, self._workspace, review["digest"])
        answers = [_answer("The person trusted the project's files as they are now.")]
        for item in review["items"]:
            job = showing.current(self._ctx, item["id"])
            if item["state"] == "changed" and job["paused_by"] == "edit":
                answers.append(await self._set_going("Tested", job))
            elif item["state"] in ("new", "changed"):
                answers.append(self._shown("Trusted", job))
        return _answer("\n\n".join(answer["text"] for answer in answers), any(answer["failed"] for answer in answers))

    def _job(self, *, to_use: bool = False, deleted_too: bool = False) -> Row:
        """One of this project's, or a global one, and never another's. To use it, a run must have all its rights."""
        name = self._request.id or (self._request.name if self._request.action != "update" else None)
        if not name:
            raise Invalid.field("id", "is required; the list action shows the ids")
        row = projects.find(self._ctx, Ref(str(name), near=self._path, user=self._user), deleted_too=deleted_too)
        if row["workspace"] != self._workspace and row["scope"] != "global":
            raise NotFound(f"There is no job {name!r} in this project. The list action shows them.")
        if to_use:
            self._require_within_own(stored.definition_of(row))
        return row

    def _require_within_own(self, wanted: Definition) -> None:
        if own := self._caller.own:
            theirs, ours = budgets.allowance(self._ctx, wanted), budgets.allowance(self._ctx, own)
            richer = theirs.run > ours.run or theirs.day > ours.day or theirs.unpriced_tokens > ours.unpriced_tokens
            extra = consent.beyond(wanted, own, bounds.is_open_to_members(self._ctx, self._path))
            if extra := extra or ("a larger budget" if richer and wanted.has_agent else None):
                raise Refused(
                    f"{wanted.name!r} has {extra}, which this run has not. A run cannot start a stronger one."
                )

    def _seek_consent(self, definition: Definition, row: Row | None) -> None:
        if consent.needs_consent(definition) or (row and row["paused_by"] == "consent"):
            path = row["workspace_path"] if row else self._path
            text = consent.what_would_run(definition, access.is_confined(self._ctx))
            self._ask(f"Let Rota run this now and unattended, in {path}?", text)

    def _ask(self, title: str, text: str, content: str = "") -> None:
        """Returns if the person has said yes to exactly this, or if nobody is there to ask."""
        digest = hashlib.sha256(repr((self._request.action, title, text, content)).encode()).hexdigest()
        if self._caller.consent == digest:
            self._ctx = replace(self._ctx, actor=replace(self._ctx.actor, has_consent=True))
        elif self._caller.can_ask:
            raise _Ask({"title": title, "text": text, "digest": digest})

    async def _set_going(self, verb: str, job: Automation) -> ToolAnswer:
        """Tests it if need be, and enables it."""
        self._has_saved = True
        if job["enabled"] or (job["paused_by"] == "consent" and self._ctx.actor.lacks_consent):
            return self._shown(verb, job)
        if job["tested"] or not job["needs_test"]:
            return self._shown(verb, gate.enable(self._ctx, automations.get(self._ctx.db, job["id"])))
        test = await self._run(job["id"], enable=True)
        job = showing.current(self._ctx, job["id"])
        text = f"{schedule_replies.job(verb, job)}\n\n{schedule_replies.test(test)}"
        return _answer(text, failed=bool(test["finished_at"]) and not job["enabled"], job=job, run=test)

    def _shown(self, verb: str, job: Automation) -> ToolAnswer:
        return _answer(schedule_replies.job(verb, job), job=job)

    async def _run(self, id: str, enable: bool) -> Run:
        run, offset = runs.start(self._ctx, Ref(id), enable=enable), 0
        self._progress(f"{'Testing' if enable else 'Running'} {run['automation']} (run {run['id']})\n")
        while not run["finished_at"] and not self._ctx.bells.closing:
            log = await run_files.log(self._ctx, run["id"], offset, _QUEUE_PATIENCE)
            offset = log["offset"]
            for entry in log["entries"]:
                self._progress(entry["text"])
            run = await runs.show(self._ctx, run["id"], 0)
            if log["done"]:  # it has finished, or waits for an approval
                break
            if (
                self._caller.own
                and not any(step["status"] == Status.RUNNING for step in run["steps"])
                and not log["entries"]
            ):
                break
        return run
