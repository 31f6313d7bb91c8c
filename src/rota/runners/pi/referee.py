"""Answers the questions of Rota's extension: may this call go ahead, and what may the model see of its result."""

import asyncio
import json
import re
from functools import cached_property
from pathlib import Path

from rota.core import contract, limits, tiers
from rota.core.errors import Invalid
from rota.core.items import for_a_model
from rota.core.redact import MARK, clean
from rota.core.report import read_report
from rota.core.states import Reason
from rota.runners.cpu_timer import cpu_timer
from rota.runners.dependencies import CACHE
from rota.runners.job import Job, StepFailure, Stopped
from rota.runners.pi.context_files import context_files
from rota.runners.pi.conversation import Conversation
from rota.runners.pi.early_reports import EarlyReports
from rota.runners.pi.guard import Denied, PathGuard
from rota.runners.pi.inside import InsideTools
from rota.runners.pi.launch import Launch
from rota.runners.pi.rpc import Json


class Referee:
    def __init__(self, job: Job, launch: Launch, conversation: Conversation, inside: InsideTools | None) -> None:
        self._job, self._launch, self._conversation, self._inside = job, launch, conversation, inside
        self._tier = job.definition.tier
        self._tools = {called: job.tools[name] for called, name in for_a_model(job.tools).items()}
        self._began = self._checked_servers = self._redacted = False
        self._serving: list[asyncio.Task[Json]] = []
        self._early_reports = EarlyReports(conversation)
        self._all_confirmed = True
        self.hear = conversation.hear
        self.process_size = 0

    @cached_property
    def _guard(self) -> PathGuard | None:
        if self._tier == "mutate":
            return None
        skills = [skill.folder for skill in self._job.skills]
        if self._inside and self._job.sandbox:  # what is private is not in there
            place, paths = self._inside.place, self._job.sandbox.paths
            home = place.env["HOME"]
            return PathGuard(self._job.cwd, paths, [], [f"{home}/{CACHE}"], skills, home, place.layout.shows)
        private = self._launch.folder.private_paths()
        for root in map(Path, self._launch.private):
            if self._job.cwd.is_relative_to(root):
                # It runs in a worktree or a draft, so all of the home but those is private.
                private += [str(path) for path in root.iterdir() if not self._job.cwd.is_relative_to(path)]
            else:
                private.append(str(root))
        return PathGuard(self._job.cwd, self._job.definition.allow_paths, private, self._launch.read_only, skills)

    def answer(self, question: Json) -> Json | asyncio.Task[Json]:
        match question["about"]:
            case "begin":
                return self._begin(question)
            case "tool_call":
                return self._tool_call(question["tool"], question["input"])
            case "report":
                return self._report(question["input"])
            case "served":
                self._serving.append(asyncio.create_task(self._serve(question["tool"], question["input"])))
                return self._serving[-1]
            case "inside" if self._inside:
                self._serving.append(asyncio.create_task(self._inside.call(question, self._conversation.progressed)))
                return self._serving[-1]
            case "tool_result":
                return self._tool_result(question)
            case "compaction" if not (question["retries"] or self._conversation.goes_on):
                return {"go": False}  # Pi would prepare for a next prompt, and none comes
        if not self._conversation.report and (caught_up := self._job.meter.catch_up()):
            return asyncio.create_task(self._go_after(caught_up, question))
        return {"go": self._may_call_model(question)}

    async def _go_after(self, caught_up: asyncio.Future[None], question: Json) -> Json:
        try:
            await self._job.unless_stopped(caught_up)
        except Stopped:
            return {"go": False}
        return {"go": self._may_call_model(question)}

    def _fail(self, reason: Reason, message: str) -> None:
        self._conversation.failure = self._conversation.failure or StepFailure(reason, message)

    def _begin(self, question: Json) -> Json:
        self._began, self.process_size = True, question["size"]
        context = self._context_inside(question, self._inside) if self._inside else self._context_outside(question)
        tools = [{**tool.declaration, "name": name} for name, tool in self._tools.items()]
        skills = [
            {
                "name": skill.name,
                "description": skill.front and skill.front.description,
                "baseDir": skill.folder,
                "filePath": f"{skill.folder}/SKILL.md",
            }
            for skill in self._job.skills
        ]
        job = self._job
        recap = contract.recap(job.task.text, job.definition, memory=job.memory, sandboxed=job.sandbox is not None)
        return {"tools": tools, "skills": skills, "env": job.env, "name": job.definition.name, "recap": recap} | context

    def _context_outside(self, question: Json) -> Json:
        if self._tier != "mutate" and (replaced := set(tiers.TOOLS[self._tier]) - set(question["builtin"])):
            self._fail(
                Reason.START, f"An extension replaces Pi's {min(replaced)} tool, so the tier cannot be enforced."
            )
        links = [path for path in question["context"] if self._guard and not self._guard.allows_context_file(path)]
        for path in links:
            self._note(f"{path} links to a file beyond this tier's reach, and is left out.")
        return {"dropContext": links}

    def _context_inside(self, question: Json, inside: InsideTools) -> Json:
        if outside := set(tiers.TOOLS[self._tier]) & set(question["builtin"]):
            self._fail(Reason.SANDBOX, f"Pi's {min(outside)} tool would run outside the sandbox.")
        files = context_files(self._job.cwd, inside.place.layout, self._note)
        # The account's own system prompt is not a Member's to read.
        prompt = {"cwd": str(self._job.cwd), "contextFiles": files, "customPrompt": "", "appendSystemPrompt": ""}
        return {"dropContext": [], "prompt": prompt}

    def _note(self, text: str) -> None:
        self._job.log.add(self._job.key, "note", text)

    def _may_call_model(self, question: Json) -> bool:
        if self._conversation.report:  # a second one came with it, so Pi did not end the turn itself
            return False
        called = self._conversation.called_tools
        if not self._began:
            self._fail(Reason.START, "Rota's guard could not set the session up.")
        if self._inside and self._inside.unfit:
            self._fail(Reason.SANDBOX, self._inside.unfit)
        if self._early_reports.are_endless:
            self._fail(Reason.NO_ANSWER, "The agent kept sending its report with other calls, before their results.")
        if called and all(tiers.is_above(self._tier, tool) for tool in called):
            tools = " and ".join(dict.fromkeys(called))
            self._fail(
                Reason.BLOCKED,
                f"The agent needs {tools}, which the {self._tier} tier does not allow. Raise `tier` if it should.",
            )
        if question["about"] == "model_call" and not self._checked_servers:
            self._checked_servers = True
            for server in self._job.definition.mcp_servers:
                prefix = f"mcp__{re.sub(r'[^A-Za-z0-9_]', '_', server)}__"
                if not any(tool.startswith(prefix) for tool in question["tools"]):
                    self._fail(Reason.START, f"The MCP server {server!r} offered no tools. `pi mcp list` shows why.")
        if refusal := self._job.meter.refusal():
            self._fail(Reason.BUDGET, f"Stopped before its next model call. {refusal}")
        go = not self._conversation.failure and not self._job.stop.done()
        if go:
            self._conversation.bill.call_begins(question["size"])
        return go

    async def _serve(self, name: str, arguments: Json) -> Json:
        try:
            result = await self._tools[name].call(self._job, arguments)
        except Stopped:
            return {"text": "The run is stopping.", "failed": True}
        self._all_confirmed &= result.confirmed
        return {"text": result.text, "failed": result.failed}

    async def served_calls_ended(self) -> bool:
        """True if every process of theirs is confirmed gone."""
        await asyncio.gather(*self._serving, return_exceptions=True)
        return self._all_confirmed

    def _report(self, arguments: Json) -> Json:
        if self._conversation.report:
            return {"error": "The run has its report already."}
        if self._early_reports.sends_back():
            return {
                "error": "A report must come by itself. Read the results of the calls that came with it, and do not "
                "repeat them. Then send one report, with no other call."
            }
        try:
            texts = {key: clean(value) if isinstance(value, str) else value for key, value in arguments.items()}
            self._conversation.report = read_report(texts, self._job.definition.output_schema, cpu_timer)
        except Invalid as error:
            return {"error": f"The report was not accepted. Mend it and report again.\n{error.message}"}
        return {}

    def _tool_call(self, tool: str, arguments: Json) -> Json:
        try:
            if self._job.stop.done():
                raise Denied("The run is stopping.")
            if self._early_reports.holds_back(tool, arguments):
                raise Denied("This call came with your earlier report too. To make it again, send it with no report.")
            if self._redacted and tool in ("edit", "write") and MARK in json.dumps(arguments):
                raise Denied(
                    f"{MARK} stands for a hidden credential; writing it would destroy the real one. Edit around it."
                )
            if tool == "report" or tool in self._tools:
                return {}
            if not self._guard:
                return {} if self._inside else {"env": self._job.variables}
            if tool not in tiers.TOOLS[self._tier]:
                raise Denied(f"The {self._tier} tier does not allow {tool}.")
            return {"input": self._guard.confine(tool, arguments)}
        except Denied as denial:
            return {"deny": str(denial)}

    def _tool_result(self, question: Json) -> Json:
        content, details, redactor = question["content"], question.get("details"), self._job.redactor
        for block in content:
            if block.get("type") == "text":
                text = (
                    self._guard.filter(question["tool"], question["input"], block["text"])
                    if self._guard
                    else block["text"]
                )
                details = details if text == block["text"] else None
                block["text"] = redactor.shown(text, limits.TOOL_RESULT_CHARS)
                self._redacted |= block["text"].count(MARK) > text.count(MARK)
        return {"content": content, "details": redactor.scrub_data(details or {})}
