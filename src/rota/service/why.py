"""Why an automation will or will not run next, and what became of its recent slots, in plain words."""

import shlex
from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path

from rota.core import capabilities, limits, phrases
from rota.core.definition import Definition
from rota.core.errors import Invalid, RotaError
from rota.core.states import Reason, Status
from rota.core.times import distance_words
from rota.core.views import Run, Slot, Why
from rota.service import budgets, gate, placing, projects, revising, secrets, shelves, stored, workspaces
from rota.service.context import Context
from rota.service.stored import Ref, Unreadable
from rota.store import history, runs, steps
from rota.store.database import Row

_RECENT = 10
Unserved = Callable[[set[str]], Awaitable[dict[str, str]]]  # of these labels, those with no worker, and why


async def explain(ctx: Context, ref: Ref, daemon_problems: list[str], unserved: Unserved) -> Why:
    row = projects.find(ctx, ref, deleted_too=True)
    ctx = ctx.for_owner(row)
    if gate.check_library(ctx, row):
        row = stored.find(ctx, Ref(row["id"]))
    try:
        definition = stored.definition_of(row)
        obstacles = [*_switched_off(row), *await _obstacles(ctx, row, definition), *daemon_problems]
        if definition.runs_on and not ctx.settings.why_no_fleet():
            obstacles += [f"Its steps would wait. {cause}" for cause in (await unserved({definition.runs_on})).values()]
    except Unreadable as error:
        obstacles = [error.message]
    if not ctx.settings.automations:
        obstacles.insert(0, capabilities.SWITCHED_OFF)
    waiting = [_unfinished(ctx, row, run) for run in runs.unfinished(ctx.db, row["id"])[:3]]
    reasons = list(obstacles)
    if row["next_run_at"]:
        due = distance_words(datetime.fromisoformat(row["next_run_at"]), ctx.now())
        reasons.append(f"{'It is due' if obstacles else 'It will run'} {due}. Its schedule: {row['schedule']}.")
    elif row["enabled"] and (row["listens"] or row["follows"]):
        reasons.append(f"It waits for an event. Its trigger: {row['schedule']}.")
    elif row["enabled"] and not waiting:
        reasons.append("It has no schedule, so it runs only when somebody starts it.")
    reasons += waiting
    if row["enabled"] and row["failures"]:
        reasons.append(
            f"{phrases.count(row['failures'], 'run')} in a row went wrong; at {limits.FAILURES_TO_PAUSE} it is paused."
        )
    recent, _ = history.page(ctx.db, history.Filter(automation=row["id"], brief=True), None, _RECENT)
    return {
        "automation": row["name"],
        "will_run": not obstacles
        and bool(
            row["next_run_at"]
            or row["listens"]
            or row["follows"]
            or any(run["status"] == Status.QUEUED for run in recent)
        ),
        "next_run_at": row["next_run_at"],
        "reasons": reasons,
        "recent": [_slot(run) for run in recent],
    }


def _switched_off(row: Row) -> list[str]:
    if row["held"] and not row["deleted_at"]:
        return [
            f"It is held, and stays due: its file {row['source']} is {row['held']}. `rota trust` shows what would run."
        ]
    if row["enabled"]:
        return []
    if row["deleted_at"]:
        return ["It was deleted."]
    if row["terminated"] == "once":
        return ["It is a one-shot, and has fired. Edit `once` to a new time to fire it again."]
    untested = row["needs_test"] and not row["tested"]
    cause = {
        "user": "It was paused by hand.",
        "edit": "It was paused because what it does has changed since its test.",
        "failures": f"It was paused because {limits.FAILURES_TO_PAUSE} runs in a row went wrong.",
        "consent": "An agent wrote it with no person there to say yes.",
        "library": "It was paused because a library item that it uses has changed since its test.",
        "rights": "It was paused because its owner was disabled, or lost the right to run it.",
        "unshared": "It was paused because it would now run outside the sandbox, on what a Member could change.",
        "restore": "It was paused by a restore: Rota has no record of what it did after the backup.",
        "error": "It was paused because its definition could not be read.",
        None: "It is not enabled, and has not passed a test." if untested else "It is tested, but not enabled.",
    }[row["paused_by"]]
    if row["terminated"]:
        cause = "It has ended, because it reached `max_runs`."
    return [f"{cause} `rota enable {shlex.quote(row['name'])}{' --test' if untested else ''}` starts it."]


async def _obstacles(ctx: Context, row: Row, definition: Definition) -> list[str]:
    """What would stop or fail a run that started now."""
    if problem := gate.forbidden(ctx, row) or workspaces.unusable(row["workspace_path"]):
        return [f"A run would fail. {problem}"]
    found = []
    try:
        for name in definition.secrets:
            secrets.value_of(ctx, "secret", name)
        graph = shelves.graph_of(ctx, definition)[0]
        if graph.has_agent and (over := budgets.overrun(ctx, row["sponsor"] or row["id"], definition)):
            found.append(f"It is over budget, so its slots are skipped until the budget renews. {over.message}")
        if problem := placing.misfit(ctx, definition, graph):
            raise Invalid.field("runs_on", problem)
        await revising.require_models(ctx, definition, None, graph, Path(row["workspace_path"]))
        if definition.after:
            revising.require_leader(ctx, definition, definition)
    except RotaError as error:
        found.append(f"A run would fail. {error.cause}")
    return found


def _unfinished(ctx: Context, automation: Row, run: Row) -> str:
    whole = runs.get(ctx.db, run["id"])
    if run["status"] == Status.WAITING and whole["enables"]:
        return f"Its test waits for `rota approve {run['id']}`. It is enabled once that run completes."
    if run["status"] == Status.WAITING:
        return f"Run {run['id']} waits for `rota approve {run['id']}`. A slot that comes due before it ends is skipped."
    if run["status"] != Status.QUEUED:
        waits = (step["waits"] for step in steps.of_run(ctx.db, whole["seq"]) if not step["finished_at"])
        said = [f"Run {run['id']} is {run['status']}.", next(filter(None, waits), None)]
        return " ".join(filter(None, [*said, "A slot that comes due before it ends is skipped."]))
    if whole["held_until"]:
        return f"Run {run['id']} is queued, and waits for its budget."
    if run["trigger"] != "manual" and not automation["enabled"]:
        return f"Run {run['id']} is queued, and waits for the automation to be enabled."
    if whole["lane"] == "fleet":
        return f"Run {run['id']} is queued, and waits for the automation's run before it."
    limit = (
        f"max_agents is {ctx.settings.max_agents}"
        if whole["lane"] == "agent"
        else f"max_commands is {ctx.settings.max_commands}"
    )
    return f"Run {run['id']} is queued, and waits its turn behind other runs ({limit})."


def _slot(run: Run) -> Slot:
    what = phrases.outcome(run)
    if run["verdict"] == "nothing":
        detail = "The agent had nothing to report." if run["model"] else "The command did not wake the agent."
    elif run["reason"] == Reason.USER:
        detail = "Somebody cancelled it."
    else:
        detail = run["error"] or run["summary"] or ""
    words = f"{'By hand: ' if run['trigger'] == 'manual' else ''}{what}. {detail}".strip()
    return {"run": run["id"], "at": run["scheduled_for"] or run["queued_at"], "status": run["status"], "words": words}
