"""The JSON that the API sends about automations and their runs, as types. Other subjects have `*_views.py`.

In all of them, instants are ISO 8601 in UTC, with milliseconds.
"""

from typing import Any, Generic, Literal, NotRequired, TypeVar

from typing_extensions import TypedDict

from rota.core.tiers import Tier

Kind = Literal["prompt", "command", "poll", "reminder", "tool", "uses", "steps"]
ItemKind = Literal["skill", "tool", "task", "workflow"]
ItemScope = Literal["project", "user", "global", "path", "pack", "native"]  # the nearest first
Verdict = Literal["ok", "nothing", "attention", "blocked"]
# Kept by Rota and seen in its workspace; kept by Rota and seen by every open Pi; or a file in the project.
Scope = Literal["workspace", "global", "project"]
T = TypeVar("T")


class Page(TypedDict, Generic[T]):
    items: list[T]
    next: str | None


class Problem(TypedDict):
    field: str
    message: str


class Failure(TypedDict):
    code: str
    message: str
    problems: list[Problem]


class Workspace(TypedDict):
    id: str
    path: str
    owner: NotRequired[str]  # here and below: only where there are several people, for one who sees everyone's


class Usage(TypedDict):
    """Covers Rota's own Pi sessions, and what their tools report. A figure is null when it is unknown."""

    input: int | None
    output: int | None
    cache_read: int | None
    cache_write: int | None
    cost_micros: int | None
    partial: bool


class Step(TypedDict):
    id: str
    kind: str
    status: str
    reason: str | None
    error: str | None
    output: str | None
    exit_code: int | None
    started_at: str | None
    finished_at: str | None
    # Given for one run, not in lists. Steps inside others have ids like `deploy.push` and `convert[3]`.
    needs: NotRequired[list[str]]
    attempts: NotRequired[int]
    reused: NotRequired[bool]  # from the run that this one retries
    model: NotRequired[str | None]
    usage: NotRequired[Usage]
    data: NotRequired[Any]
    worker: NotRequired[str | None]  # that took its last try
    waits: NotRequired[str | None]  # why no worker has taken it yet
    question: NotRequired[str | None]
    expires_at: NotRequired[str | None]


class Outline(TypedDict):
    """A step of a definition, for drawing its graph."""

    id: str
    kind: str
    needs: list[str]
    when: str | None
    for_each: bool


class Approval(TypedDict):
    run: str
    step: str
    automation: str
    workspace: str
    question: str
    asked_at: str
    expires_at: str
    owner: NotRequired[str]


class Delivery(TypedDict):
    notice: str
    title: str  # the notice's
    destination: str
    status: Literal["pending", "delivered", "abandoned"]
    attempts: int
    error: str | None
    next_attempt_at: str | None
    delivered_at: str | None


class Run(TypedDict):
    id: str
    automation: str
    automation_id: str
    workspace: str
    revision: int
    trigger: str
    actor: str
    status: str
    reason: str | None
    error: str | None
    output: str | None
    summary: str | None
    verdict: Verdict | None
    checked: bool
    branch: str | None
    needs_attention: bool
    slots: int
    scheduled_for: str | None
    queued_at: str
    started_at: str | None
    deadline: str | None
    finished_at: str | None
    duration_ms: int | None
    model: str | None
    thinking: str | None
    usage: Usage
    steps: list[Step]
    owner: NotRequired[str]
    # Given for one run, not in lists.
    data: NotRequired[Any]
    inputs: NotRequired[dict[str, Any]]
    event: NotRequired[dict[str, Any]]
    retry_of: NotRequired[str | None]
    deliveries: NotRequired[list[Delivery]]


class Outcome(TypedDict):
    """A run in brief."""

    id: str
    status: str
    verdict: Verdict | None
    at: str


class Totals(TypedDict):
    """Finished runs, pruned ones included. Tokens and cost sum what is known, and are null if nothing is."""

    runs: int
    completed: int
    failed: int
    skipped: int
    tokens: int | None
    cost_micros: int | None
    unknown_tokens: int
    unknown_cost: int


_With = TypedDict("_With", {"with": dict[str, Any]})


class Definition(_With):
    name: str
    description: str | None
    workspace: str
    timezone: str | None
    every: str | None
    cron: str | None
    daily_at: str | None
    once: str | None
    watch: list[str]
    webhook: bool
    webhook_secret: str | None
    after: str | None
    after_on: str
    missed: str
    max_runs: int | None
    command: str | None
    wake_on: str | None
    prompt: str | None
    success_prompt: str | None
    failure_prompt: str | None
    notify: str | None
    tool: str | None
    uses: str | None
    inputs: dict[str, dict[str, Any]]
    env: dict[str, str]
    steps: list[dict[str, Any]] | None
    check: str | None
    output_schema: dict[str, Any] | None
    model: str | None
    thinking: str | None
    tier: Tier
    tools: list[str]
    skills: list[str]
    allow_paths: list[str]
    extensions: list[str]
    mcp_servers: list[str]
    timeout: str | None
    command_timeout: str | None
    keep_processes: bool
    worktree: bool
    sandbox: bool
    network: bool
    host_network: bool
    runs_on: str | None
    secrets: list[str]
    budget: dict[str, float] | None
    deliver: list[str]
    deliver_on: list[str]
    display: str
    expect_success_within: str | None


class Spending(TypedDict):
    """An automation's budgets, with defaults filled in, and today's use. Runs in flight count."""

    run_micros: int
    day_micros: int
    today_micros: int
    over: str | None  # in words, if a budget is used up


class Forecast(TypedDict):
    """30 days at this schedule, at the cost of the last completed run that used a model."""

    runs: int
    run_cost_micros: int | None
    cost_micros: int | None
    at_most: bool  # a poll: it costs this only if it wakes its agent every time
    capped: bool  # the daily budget is what limits it


class Automation(Definition):
    id: str
    revision: int
    kind: Kind
    workspace_path: str
    enabled: bool
    tested: bool
    needs_test: bool
    paused_by: str | None
    terminated: str | None
    deleted: bool
    scope: Scope
    source: str | None  # its file in the project
    held: Literal["untrusted", "missing", "broken"] | None  # why its file keeps it from running by itself
    error: str | None
    schedule: str
    next_run_at: str | None
    last_run: Outcome | None
    owner: NotRequired[str]
    # Given for one automation, and in a list with `detail`.
    upcoming: NotRequired[list[str]]
    recent: NotRequired[list[Outcome]]
    totals: NotRequired[Totals]
    # Given for one automation.
    graph: NotRequired[list[Outline]]
    run_inputs: NotRequired[dict[str, dict[str, Any]]]  # its own, and those that `with` leaves open
    webhook_url: NotRequired[str]
    sandboxed: NotRequired[bool]  # by its own key, or because of whose it is or what it uses
    # Given for one automation, if it has an agent.
    memory: NotRequired[str]
    spending: NotRequired[Spending]
    forecast: NotRequired[Forecast | None]


class Memory(TypedDict):
    text: str


class Slot(TypedDict):
    run: str
    at: str
    status: str
    words: str


class Why(TypedDict):
    automation: str
    will_run: bool
    next_run_at: str | None
    reasons: list[str]
    recent: list[Slot]


class Diff(TypedDict):
    branch: str
    diff: str


class Secret(TypedDict):
    name: str
    updated_at: str
    used_by: list[str]


class Destination(Secret):
    service: str


class Revision(TypedDict):
    revision: int
    created_at: str
    actor: str
    definition: dict[str, Any]


class ReviewItem(TypedDict):
    id: str  # an automation's, or for a library item its kind and name, like tool:word_count
    name: str
    file: str
    state: str  # new, changed, trusted, gone or broken
    text: str


class Review(TypedDict):
    workspace: str
    path: str
    digest: str
    items: list[ReviewItem]
    problems: list[str]
    library: list[ReviewItem]
    importable: str | None  # a pi-schedule file
    confined: bool  # all of it would run in a sandbox, as its owner is a Member


class ToolOutcome(TypedDict):
    text: str
    failed: bool
    details: Any


class Preview(TypedDict):
    schedule: str
    upcoming: list[str]


class Notice(TypedDict):
    id: str
    kind: str
    automation: str | None
    run: str | None
    title: str
    body: str
    created_at: str
    count: int  # repeated failures are one notice
    read: bool
    deliveries: list[Delivery]


class Unshown(TypedDict):
    """Notices for an open Pi, the oldest first. `more` counts those that did not fit."""

    items: list[Notice]
    more: int
    cursor: int


class Event(TypedDict):
    id: int
    at: str
    kind: Literal["run", "automation", "notice"]
    change: str
    workspace: str | None
    automation_id: str | None
    run: str | None


class Count(TypedDict):
    count: int
