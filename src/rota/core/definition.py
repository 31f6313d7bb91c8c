"""An automation as users write it. This one model is the YAML file, the API body and the flags of `rota add`."""

import hashlib
import json
import re
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from rota.core import limits, values
from rota.core.budget import Budget, budget_keys
from rota.core.errors import Invalid
from rota.core.inputs import Inputs
from rota.core.schedule import TIMES, TRIGGERS, is_instant
from rota.core.steps import IN_SHELL, Schema, Steps, Thinking, expression_problems, step_problems
from rota.core.tiers import Tier
from rota.core.times import iso, parse_duration, parse_instant, short_duration
from rota.core.validation import checked
from rota.core.views import Automation, Kind, Problem

WakeOn = Literal["always", "success", "failure", "change", "never"]
News = Literal["findings", "failures", "quiet"]
Missed = Literal["catch_up_one", "skip"]

# Changing one of these leaves a passed test standing.
_NOT_BEHAVIOUR = {"name", "description", *TRIGGERS, "timezone", "missed", "max_runs", "after_on", "webhook_secret"}
_NOT_BEHAVIOUR |= {"deliver", "deliver_on", "display", "expect_success_within"}


def _key(help: str, default: Any = None) -> Any:
    return Field(default, description=help)


class Definition(values.Keys):
    name: values.Name = Field(description="Unique in its workspace.")
    description: values.Description | None = _key("What it is for.")
    workspace: values.FilePath | None = _key("The folder to run in. Default: the current project.")

    timezone: values.Zone | None = _key("An IANA zone. Default: this machine's.")
    every: values.Interval | None = _key("Run on a fixed grid, like 5m or 1h30m.")
    cron: values.CronText | None = _key("Five fields, six with seconds first, or a macro like @daily.")
    daily_at: values.TimeOfDay | None = _key("Run each day, like 09:00.")
    once: values.Short | None = _key("Run once, after a delay (30s) or at an ISO instant.")
    watch: values.Globs = _key("Run for each file that matches a glob in the workspace, like inbox/*.wav.", [])
    webhook: bool = _key("Run when its secret URL is called.", False)
    webhook_secret: values.Variable | None = _key("A stored secret that signs each delivery, as GitHub does it.")
    after: values.Name | None = _key("Run when this other automation of the workspace ends.")
    after_on: Annotated[Literal["completed", "failed", "any"], values.Word] = _key(
        "How it must have ended.", "completed"
    )
    missed: Annotated[Missed, values.Word] = _key("What to do about slots that passed unseen.", "catch_up_one")
    max_runs: Annotated[int, Field(ge=1, le=10**9)] | None = _key("End after this many scheduled runs.")

    command: values.Command | None = _key("A bash command. It runs first, with no model.")
    wake_on: Annotated[WakeOn, values.Word] | None = _key("When the command wakes the agent. Default: always.")
    prompt: values.Prompt | None = _key("What the agent is asked to do.")
    success_prompt: values.Prompt | None = _key("The prompt after the command exits 0.")
    failure_prompt: values.Prompt | None = _key("The prompt after the command fails.")
    notify: values.Message | None = _key("A reminder, stored in the inbox.")
    tool: values.Short | None = _key("A library tool, called with no model.")
    uses: values.Short | None = _key("A library task or workflow.")
    with_: values.Arguments = Field({}, alias="with", description="The inputs of `tool` or `uses`, like path=notes.md.")
    inputs: Inputs = _key("What a run can be given, like tag=string.", {})
    env: values.Environment = _key("Variables for its commands and tools, like TAG=v1.", {})
    steps: Steps | None = _key("The long form, in place of command, prompt and notify.")
    check: values.Command | None = _key("A bash command that runs afterwards, and must exit 0.")
    output_schema: Schema | None = _key("A JSON Schema that the agent's `data` must fit.")

    model: values.Short | None = _key("An exact provider/model-id. Default: the machine's.")
    thinking: Annotated[Thinking, values.Word] | None = _key("A thinking level that the model supports.")
    tier: Annotated[Tier, values.Word] = _key("What the agent may do.", "read_only")
    tools: values.Names = _key("Tools that the agent gets besides those of its tier.", [])
    skills: values.Names = _key("Library skills that the agent gets.", [])
    allow_paths: values.Paths = _key("Paths outside the workspace that a lower tier may use.", [])
    extensions: values.Paths = _key("Other Pi extensions to load. Needs the mutate tier.", [])
    mcp_servers: values.Names = _key("Servers from Pi's mcp.json to connect. Needs the mutate tier.", [])

    timeout: values.Timeout | None = _key("For the whole run. Default: 60m, but 60s for a command alone.")
    command_timeout: values.Timeout | None = _key("For each command. Default: timeout if that is set, else 60s.")
    keep_processes: bool = _key("Let a run that ends by itself leave processes behind.", False)
    worktree: bool = _key("Run in a fresh git worktree; changes end on a branch.", False)
    sandbox: bool = _key("Run all of it in a sandbox, away from your other files.", False)
    network: bool = _key("Let it reach public addresses from a sandbox.", False)
    host_network: bool = _key("Give its sandbox this machine's own network, private addresses included.", False)
    runs_on: values.Label | None = _key("The label of the workers that execute its steps. Default: this machine.")
    secrets: values.Variables = _key("Stored secrets that it gets as variables.", [])
    budget: Budget | None = _key("US dollars, like run=0.50,day=5. Default: $5 a run and $25 a day.")

    deliver: values.Names = _key("Destinations for its notices.", [])
    deliver_on: Annotated[list[Annotated[News, values.Word]], Field(max_length=3), BeforeValidator(values.as_list)] = (
        _key("What is sent to them.", ["findings", "failures"])
    )
    display: Annotated[Literal["toast", "message"], values.Word] = _key("How an open Pi shows a reminder.", "toast")
    expect_success_within: values.Patience | None = _key("Raise an alarm if no run completes for this long.")

    @classmethod
    def read(cls, keys: dict[str, Any], zone: str) -> Self:
        """A schedule with no zone of its own gets `zone`."""
        keys = values.plain_keys(keys)
        if keys.get("timezone") is None and any(keys.get(key) for key in TIMES):
            keys["timezone"] = zone
        return checked(cls, keys)

    @field_validator("once")
    @classmethod
    def _once(cls, once: str, info: ValidationInfo) -> str:
        if is_instant(once):
            zone = info.data.get("timezone")
            instant = parse_instant(once, ZoneInfo(zone or "UTC"))
            return iso(instant) if zone else once  # the zone is filled in before saving
        if re.search(r"(?i)^[a-z]|[ap]m$", once.strip()):
            raise ValueError(f"{once!r} is neither a delay, like 30m, nor a date and time, like 2027-07-01 09:00")
        delay = parse_duration(once)
        if delay < limits.SHORTEST_DELAY:
            raise ValueError(f"{once!r} is too short; the least is 1 second")
        return short_duration(delay)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if problems := self._clashes() or self._bad_expressions():
            raise Invalid.of(problems)
        return self

    def _clashes(self) -> list[Problem]:
        triggers = [key for key in TRIGGERS if getattr(self, key)]
        polls = self.command is not None
        short = "command" if polls else "prompt" if self.prompt or self.success_prompt or self.failure_prompt else None
        forms = [
            *([short] if short else []),
            *(key for key in ("notify", "tool", "uses", "steps") if getattr(self, key)),
        ]
        rules = [
            (len(triggers) > 1, triggers[-1] if triggers else "", f"give one trigger, not {' and '.join(triggers)}"),
            (not forms, "prompt", "give a prompt, a command, notify, a tool, uses or steps"),
            (
                len(forms) > 1 and forms[-1] != "notify",
                forms[-1] if forms else "",
                f"does not go with {forms[0] if forms else ''}",
            ),
            (self.with_ and not (self.tool or self.uses), "with", "needs tool or uses"),
            (self.webhook_secret and not self.webhook, "webhook_secret", "needs webhook: true"),
            (self.after_on != "completed" and not self.after, "after_on", "needs after"),
            (
                any(re.search(r"^[/~]|(^|/)\.\.(/|$)", glob) for glob in self.watch),
                "watch",
                "must stay inside the workspace, and start from it, like inbox/*.txt; "
                "to watch a folder elsewhere, make that the workspace",
            ),
            (self.steps and self.output_schema is not None, "output_schema", "belongs on the step that gives the data"),
            *((getattr(self, key) and "${{" in getattr(self, key), key, IN_SHELL) for key in ("command", "check")),
            (self.notify and (polls or self.has_agent), "notify", "a reminder takes no command or prompt"),
            (self.notify and self.check, "check", "a reminder has nothing to check"),
            (self.notify and self.worktree, "worktree", "a reminder changes no files"),
            (
                self.output_schema is not None and not (self.has_agent or self.uses or self.steps),
                "output_schema",
                "needs a prompt",
            ),
            (self.notify and self.runs_on, "runs_on", "a reminder has nothing for a worker to execute"),
            (
                self.worktree and self.runs_on,
                "worktree",
                "does not go with runs_on: each step may go to another worker",
            ),
            (self.worktree and self.keep_processes, "keep_processes", "cannot outlive a worktree, which is removed"),
            (self.max_runs and not triggers, "max_runs", "needs a schedule; manual runs are not counted"),
            (self.wake_on not in (None, "never") and not self.has_agent, "wake_on", "needs a prompt to wake"),
            *(
                (self.wake_on == side and self.has_agent and not self.prompt_after(side == "success"), "wake_on", text)
                for side in ("success", "failure")
                for text in [f"needs prompt or {side}_prompt, or the agent would never wake"]
            ),
            *(
                (getattr(self, key) and not polls, key, "needs a command")
                for key in ("wake_on", "success_prompt", "failure_prompt")
            ),
            (self.command_timeout and not (polls or self.steps or self.uses), "command_timeout", "needs a command"),
            *(
                (getattr(self, key) and self.tier != "mutate", key, "runs other people's code, so needs tier: mutate")
                for key in ("extensions", "mcp_servers")
            ),
        ]
        return [{"field": field, "message": message} for broken, field, message in rules if broken]

    def _bad_expressions(self) -> list[Problem]:
        inputs = None if self.tool or self.uses else self.inputs  # those that `with` leaves open count too
        problems = step_problems(self.steps or [], self.inputs)
        for key in ("prompt", "success_prompt", "failure_prompt", "notify", "env", "with_"):
            earlier = {"command": 0} if self.command and key.endswith("prompt") else {}
            found = expression_problems(getattr(self, key), inputs, earlier, upstream=-1)
            problems += [{"field": key.rstrip("_"), "message": message} for message in found]
        return problems

    @property
    def has_agent(self) -> bool:
        """By its own words. What it `uses` may have one too."""
        return bool(
            self.prompt or self.success_prompt or self.failure_prompt or any(step.prompt for step in self.steps or ())
        )

    @property
    def lane(self) -> Literal["agent", "command", "fleet"]:
        """Where a queued run waits."""
        if self.runs_on:
            return "fleet"
        return "agent" if self.kind == "prompt" or (self.steps and self.steps[0].prompt) else "command"

    @property
    def kind(self) -> Kind:
        if self.steps or self.uses or self.tool:
            return "steps" if self.steps else "uses" if self.uses else "tool"
        if self.command:
            return "poll" if self.has_agent else "command"
        return "reminder" if self.notify else "prompt"

    @property
    def needs_test(self) -> bool:
        """A reminder can do no harm, and rehearsing a one-shot would do its deed early."""
        return not (self.notify or self.once)

    def prompt_after(self, success: bool) -> str | None:
        return (self.success_prompt if success else self.failure_prompt) or self.prompt

    def written(self) -> dict[str, Any]:
        """What is stored and exported. Defaults are left out, so that a new key changes no old digest."""
        return self.model_dump(exclude_defaults=True)

    def digest(self) -> str:
        behaviour = self.model_dump(exclude_defaults=True, exclude=_NOT_BEHAVIOUR)
        return hashlib.sha256(json.dumps(behaviour, sort_keys=True).encode()).hexdigest()


DEFAULTS: dict[str, Any] = {
    key: None if field.is_required() else field.default for key, field in Definition.fields_as_written().items()
}


def patched(written: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A null removes its key, and a new trigger replaces the old one."""
    if any(changes.get(key) for key in TRIGGERS):
        written = {key: value for key, value in written.items() if key not in TRIGGERS}
    if isinstance(budget := budget_keys(changes.get("budget")), dict):  # raising one limit must not drop another
        changes = changes | {
            "budget": {**written.get("budget", {}), **{values.snake(key): value for key, value in budget.items()}}
        }
    return written | changes


def written_in(automation: Automation) -> dict[str, Any]:
    """The automation as a file holds it: no defaults, and its workspace as a path."""
    keys = {key: value for key, default in DEFAULTS.items() if (value := automation.get(key, default)) != default}
    return keys | {"workspace": automation["workspace_path"]}


def file_schema() -> dict[str, Any]:
    """For editors, so with the short forms too. In a project's file the name is the file's, so nothing is required."""
    schema = Definition.model_json_schema()
    parts = schema["$defs"]

    def admit(property: dict[str, Any], short: dict[str, Any]) -> None:
        long = {name: property.pop(name) for name in list(property) if name not in ("title", "description", "default")}
        property["anyOf"] = [*long.get("anyOf", [long]), short]

    for part in (schema, parts["StepSpec"], parts["Input"]):
        for key, property in part["properties"].items():
            lists = [form for form in property.get("anyOf", [property]) if form.get("type") == "array"]
            if lists and key not in ("steps", "for_each"):  # one item needs no brackets
                admit(property, lists[0]["items"])
    admit(schema["properties"]["budget"], {"type": "number"})
    admit(
        schema["properties"]["inputs"]["additionalProperties"], {"enum": parts["Input"]["properties"]["type"]["enum"]}
    )
    admit(parts["StepSpec"]["properties"]["retry"], {"type": "integer"})
    del schema["required"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "A Rota automation"}
