"""The editor's fields, and the kinds and triggers that each is for. Their help and choices come from the schema."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from rota.core.definition import Definition
from rota.core.schedule import TIMES, TRIGGERS

Control = Literal["line", "text", "code", "json", "yaml", "lines", "choice", "ticks", "flag"]
KINDS = {
    "prompt": ("Prompt", "An agent does a task"),
    "poll": ("Poll", "A command decides if the agent wakes"),
    "command": ("Command", "A shell command, no model"),
    "reminder": ("Reminder", "A notice for you"),
    "steps": ("Steps", "A pipeline or a workflow"),
    "uses": ("Task", "A library task or workflow"),
    "tool": ("Tool", "A library tool, no model"),
}
WHENS = {"manual": "Manual", "every": "Every", "daily_at": "Daily", "cron": "Cron", "once": "Once"}
WHENS |= {"watch": "File", "webhook": "Webhook", "after": "After"}
_PROMPTED = ("prompt", "poll")
_SHELL = ("poll", "command")
_AGENT = (*_PROMPTED, "steps", "uses")
_WORK = (*_AGENT, "command", "tool")
_SCHEMA = Definition.model_json_schema()


@dataclass(frozen=True)
class Field:
    key: str  # with dots, for a key inside another
    label: str
    control: Control = "line"
    only: tuple[str, ...] = ()  # the kinds or triggers that it is for; empty for all
    example: str = ""

    @cached_property
    def _schema(self) -> dict[str, Any]:
        schema = _SCHEMA
        for part in self.key.split("."):
            schema = schema["properties"][part]
            schema = schema | schema.get("anyOf", [{}])[0]
            schema = _SCHEMA.get("$defs", {}).get(schema.get("$ref", "").rpartition("/")[2], {}) | schema
        return schema

    @property
    def help(self) -> str:
        return str(self._schema.get("description", ""))

    @property
    def choices(self) -> list[str]:
        return list(self._schema.get("items", self._schema).get("enum", []))

    @property
    def default(self) -> Any:
        return self._schema.get("default")


FIELDS = {
    spec.key: spec
    for spec in (
        Field("name", "Name", example="nightly-review"),
        Field("description", "Description", "text"),
        Field("workspace", "Workspace", example="/path/to/project"),
        Field("every", "Interval", only=("every",), example="30m"),
        Field("cron", "Cron expression", only=("cron",), example="0 9 * * MON-FRI"),
        Field("daily_at", "Time of day", only=("daily_at",), example="09:00"),
        Field("once", "Delay or date", only=("once",), example="2h"),
        Field("watch", "Files to watch", "lines", ("watch",), "inbox/*.wav"),
        Field("webhook", "Webhook", "flag", ("webhook",)),
        Field("webhook_secret", "Signing secret", only=("webhook",)),
        Field("after", "Automation to follow", only=("after",)),
        Field("after_on", "When it has", "choice", ("after",)),
        Field("timezone", "Time zone", only=TIMES),
        Field("missed", "Missed slots", "choice", TIMES),
        Field("max_runs", "Most runs", only=TRIGGERS),
        Field("command", "Command", "code", _SHELL, "./ci-status.sh"),
        Field("wake_on", "Wake the agent on", "choice", ("poll",)),
        Field("prompt", "Prompt", "text", _PROMPTED),
        Field("success_prompt", "Prompt after success", "text", ("poll",)),
        Field("failure_prompt", "Prompt after failure", "text", ("poll",)),
        Field("notify", "Message", "text", ("reminder",)),
        Field("display", "In an open Pi", "choice", ("reminder", "steps", "uses")),
        Field("steps", "Steps", "yaml", ("steps",), "- id: test\n  command: make test"),
        Field("uses", "Task or workflow", only=("uses",), example="convert-to-mp3"),
        Field("tool", "Tool", only=("tool",), example="web_fetch"),
        Field("with", "With", "yaml", ("uses", "tool"), "path: notes.md"),
        Field("inputs", "Inputs", "yaml", example="tag: string"),
        Field("env", "Variables", "yaml", _WORK, "TAG: ${{ inputs.tag }}"),
        Field("model", "Model", "choice", _AGENT),
        Field("thinking", "Thinking", "choice", _AGENT),
        Field("tier", "Tier", "choice", _AGENT),
        Field("tools", "Other tools", "lines", _AGENT),
        Field("skills", "Skills", "lines", _AGENT),
        Field("allow_paths", "Other paths", "lines", _AGENT),
        Field("extensions", "Pi extensions", "lines", _AGENT),
        Field("mcp_servers", "MCP servers", "lines", _AGENT),
        Field("timeout", "Timeout", only=_WORK),
        Field("command_timeout", "Command timeout", only=(*_SHELL, "steps", "uses")),
        Field("keep_processes", "Keep processes", "flag", _WORK),
        Field("check", "Check", "code", _WORK, "pytest -q"),
        Field("output_schema", "Output schema", "json", (*_PROMPTED, "uses"), '{"type": "object"}'),
        Field("worktree", "Work in a git worktree", "flag", _WORK),
        Field("sandbox", "Sandbox", "flag", _WORK),
        Field("network", "Network in a sandbox", "flag", _WORK),
        Field("host_network", "This machine's network", "flag", _WORK),
        Field("runs_on", "Runs on", only=_WORK, example="gpu"),
        Field("secrets", "Secrets", "ticks", _WORK),
        Field("budget.run", "Budget for a run", only=_AGENT),
        Field("budget.day", "Budget for a day", only=_AGENT),
        Field("budget.tokens", "Tokens for a run", only=_AGENT),
        Field("budget.day_tokens", "Tokens for a day", only=_AGENT),
        Field("deliver", "Deliver to", "ticks"),
        Field("deliver_on", "What to deliver", "ticks"),
        Field("expect_success_within", "Expect a success within", example="26h"),
    )
}
