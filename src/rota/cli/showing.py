"""Automations and runs, for people at a terminal."""

import shlex
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from rota.cli.aiming import aimed
from rota.cli.logs import LogWriter
from rota.cli.terminal import State, fields, quote, say
from rota.cli.tree import tree
from rota.core import phrases, tiers
from rota.core.log_views import LogEntry
from rota.core.run_steps import workers_of
from rota.core.times import distance_words
from rota.core.usage import dollars
from rota.core.views import Automation, Run, Spending

_MOST_STEPS = 50


def local(instant: str | None) -> str:
    return f"{datetime.fromisoformat(instant).astimezone():%Y-%m-%d %H:%M:%S}" if instant else ""


def when(instant: str, zone: str | None) -> str:
    at = datetime.fromisoformat(instant)
    there = at.astimezone(ZoneInfo(zone) if zone else None)
    return f"{there:%a %Y-%m-%d %H:%M:%S %Z}, {distance_words(at, datetime.now(UTC))}"


def show_automation(automation: Automation, *, full: bool = False) -> None:
    agent, totals = automation["kind"] in ("prompt", "poll") or "spending" in automation, automation.get("totals")
    coming = "\n".join(when(slot, automation["timezone"]) for slot in automation.get("upcoming", []))
    last, forecast, spending = automation["last_run"], automation.get("forecast"), automation.get("spending")
    pairs = [
        ("Name", f"{automation['name']} ({automation['id']}, revision {automation['revision']})"),
        ("Owner", automation.get("owner")),
        ("State", State(phrases.state(automation))),
        ("Error", automation["error"]),
        ("Workspace", automation["workspace_path"]),
        ("Sandbox", phrases.sandbox(automation)),
        ("File", automation["source"]),
        ("Schedule", automation["schedule"]),
        ("Webhook URL", automation.get("webhook_url")),
        ("Next" if automation["enabled"] else "Once enabled", coming),
        ("Forecast", forecast and phrases.forecast(forecast)),
        ("Over budget", spending and spending["over"]),
    ]
    if full:
        tier = automation["tier"]
        rights = tiers.words(tier, automation.get("sandboxed", False))
        texts = (
            "description",
            "command",
            "wake_on",
            "prompt",
            "success_prompt",
            "failure_prompt",
            "notify",
            "tool",
            "uses",
            "webhook_secret",
            "check",
            "memory",
            "expect_success_within",
            "thinking",
            "timeout",
        )
        pairs += [
            *((key.replace("_", " ").capitalize(), str(automation.get(key) or "")) for key in texts),
            ("With", _assignments(automation["with"])),
            ("Inputs", input_lines(automation.get("run_inputs", {}))),
            ("Env", _assignments(automation["env"])),
            ("Steps", _steps(automation["steps"] or [])),
            ("Tools", ", ".join(automation["tools"])),
            ("Skills", ", ".join(automation["skills"])),
            ("Worktree", "a fresh one for each run" if automation["worktree"] else None),
            ("Model", (automation["model"] or "the machine's default") if agent else None),
            ("Tier", f"{tier}: {rights}" if agent and not automation["error"] else None),
            ("Budget", spending and _budget(spending)),
            ("Secrets", ", ".join(automation["secrets"])),
            ("Delivers to", ", ".join(automation["deliver"])),
            ("Last run", last and State(f"{last['status']} at {local(last['at'])} ({last['id']})")),
            (
                "In all",
                totals
                and f"{phrases.count(totals['runs'], 'run')}; tokens {phrases.total_tokens(totals)}; "
                f"cost {phrases.total_cost(totals)}",
            ),
        ]
    fields(pairs)


def _words(value: Any) -> str:
    text = (
        ", ".join(map(_words, value))
        if isinstance(value, list)
        else _assignments(value, " ")
        if isinstance(value, dict)
        else str(value)
    )
    return " ".join(text.split())


def _assignments(values: Mapping[str, Any], between: str = "\n") -> str:
    return between.join(f"{name}={_words(value)}" for name, value in values.items())


def input_lines(inputs: Mapping[str, Mapping[str, Any]]) -> str:
    lines = []
    for name, spec in inputs.items():
        kind = " or ".join(spec.get("values") or [spec.get("type", "string")])
        need = "optional" if spec.get("optional") else "required"
        if spec.get("default") is not None:
            need = f"default {_words(spec['default'])}"
        lines.append(f"{name} ({kind}, {need})" + (f": {spec['description']}" if spec.get("description") else ""))
    return "\n".join(lines)


def _steps(steps: list[dict[str, Any]]) -> str:
    """Two lines each: what it does, and then its other keys."""
    lines = []
    for step in steps[:_MOST_STEPS]:
        keys = [key for key in step if key != "id" and step[key] != []]
        kind = next(key for key in keys if key in ("prompt", "command", "tool", "notify", "approval", "uses"))
        text = _words(step[kind])
        lines.append(f"{step['id']}: {kind} {text[:100]}{'…' if len(text) > 100 else ''}")
        if others := [key if step[key] is True else f"{key} {_words(step[key])}" for key in keys if key != kind]:
            lines.append(f"  {'; '.join(others)}")
    if len(steps) > _MOST_STEPS:
        lines.append(f"… and {len(steps) - _MOST_STEPS:,} more; `rota export` prints all")
    return "\n".join(lines)


def _budget(spending: Spending) -> str:
    run, day, today = map(dollars, (spending["run_micros"], spending["day_micros"], spending["today_micros"]))
    return f"{run} a run and {day} a day; {today} used today"


def hint_to_enable(automation: Automation) -> None:
    listens = automation["watch"] or automation["webhook"] or automation["after"]
    if automation["held"]:
        say(f"\nIt does not run by itself until its file is trusted: {aimed('rota trust')}")
    elif not automation["enabled"] and not automation["terminated"] and (listens or automation.get("upcoming")):
        test = " --test" if automation["needs_test"] and not automation["tested"] else ""
        test += " --event path=SAMPLE" if test and automation["watch"] else ""
        say(f"\nIt does not run by itself yet: {aimed('rota enable')} {shlex.quote(automation['name'])}{test}")


def show_run(run: Run) -> None:
    usage, parts = run["usage"], ""
    if run["model"] and usage["input"] is not None:
        parts = " ({input:,} in, {output:,} out, {cache_read:,} cache read, {cache_write:,} cache write)".format(
            **usage
        )
    steps = [line for _, line in tree(run, _MOST_STEPS)]
    deliveries = run.get("deliveries", [])
    several = len({one["notice"] for one in deliveries}) > 1
    spent = run["model"] or usage["input"] != 0
    fields(
        [
            ("Run", f"{run['id']} of {run['automation']}, revision {run['revision']}"),
            ("Owner", run.get("owner")),
            ("Status", State(phrases.outcome(run))),
            ("Error", run["error"]),
            ("Summary", run["summary"] if run["summary"] != run["output"] else None),
            ("Branch", run["branch"]),
            *(("Delivery", phrases.delivery(one) + (f" · “{one['title']}”" if several else "")) for one in deliveries),
            ("Due", local(run["scheduled_for"])),
            ("Started", local(run["started_at"])),
            ("Took", phrases.duration(run["duration_ms"])),
            ("Steps", "\n".join(steps) if len(steps) > 1 else None),
            ("Worker", ", ".join(workers_of(run))),
            ("Waiting", next(filter(None, (step.get("waits") for step in run["steps"])), None)),
            ("Model", run["model"] and f"{run['model']}, thinking {run['thinking']}"),
            ("Tokens", phrases.tokens(run) + parts if spent else None),
            (
                "Cost",
                f"{phrases.cost(run)} (this Pi session; not subagents or paid tools that report none)"
                if spent and run["finished_at"]
                else None,
            ),
        ]
    )
    if run["output"]:
        quote("\n" + run["output"])


def show_log(entries: Iterable[LogEntry], *, labelled: bool, err: bool = False) -> None:
    writer = LogWriter(lambda text, dim: quote(text, err=err, dim=dim, nl=False), labelled)
    for entry in entries:
        writer.add(entry)
    writer.close()
