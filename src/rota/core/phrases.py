"""The words for states and figures, shared by the command line and the dashboard."""

from rota.core.people_views import AuditEntry
from rota.core.usage import dollars
from rota.core.views import Automation, Delivery, Forecast, Review, Run, Totals

USAGE_SCOPE = "Figures cover Rota's own Pi sessions, not subagents or paid tools that report no usage."
LOG_IN = (
    "Pi has no model to use on this machine. Log in with `rota login PROVIDER` (such as anthropic or openai), "
    "or export a key such as ANTHROPIC_API_KEY in your login profile. Then `rota models` lists what you can use."
)
_PAUSED_BY = {
    "user": "paused",
    "edit": "paused (changed since its test)",
    "error": "paused (after an error)",
    "consent": "waiting for a person to enable it",
    "library": "paused (a library item changed)",
    "failures": "paused (it kept failing)",
    "rights": "paused (its owner's rights changed)",
    "unshared": "paused (it would leave its sandbox)",
    "restore": "paused (restored from a backup)",
}
_HELD = {
    "untrusted": "held (its file is not trusted)",
    "missing": "held (its file is gone)",
    "broken": "held (its file is broken)",
}
_ENDED = {"once": "ended (it fired once)", "max_runs": "ended (it reached max_runs)"}


def state(automation: Automation) -> str:
    if automation["deleted"]:
        return "deleted"
    if automation["error"]:
        return "unreadable"
    if automation["held"]:
        return _HELD[automation["held"]]
    if automation["enabled"]:
        return "enabled"
    if automation["terminated"]:
        return _ENDED[automation["terminated"]]
    if automation["paused_by"]:
        return _PAUSED_BY[automation["paused_by"]]
    if automation["tested"]:
        return "tested, not enabled"
    return "untested" if automation["needs_test"] else "not enabled"


def sandbox(automation: Automation) -> str | None:
    if not automation.get("sandboxed"):
        return None
    if automation["host_network"]:
        return "yes, with this machine's network"
    return (
        "yes, with the network" if automation["network"] else "yes, with no network until you allow it (network: true)"
    )


def outcome(run: Run) -> str:
    verdict = {"nothing": "quiet", "attention": "needs attention"}.get(run["verdict"] or "")
    detail = run["reason"] or ", ".join(filter(None, [verdict, "checked" if run["checked"] else None]))
    return f"{run['status']} ({detail})" if detail else run["status"]


def duration(ms: int | None) -> str:
    if ms is None:
        return ""
    if ms < 59_950:
        return f"{ms} ms" if ms < 1000 else f"{ms / 1000:.1f} s"
    minutes, seconds = divmod(round(ms / 1000), 60)
    return f"{minutes}m {seconds:02}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60:02}m"


def tokens(run: Run) -> str:
    """Empty until the run has finished."""
    usage = run["usage"]
    if not run["finished_at"]:
        return ""
    if usage["input"] is None:
        return "unknown"
    count = usage["input"] + (usage["output"] or 0) + (usage["cache_read"] or 0) + (usage["cache_write"] or 0)
    return f"{'≥' if usage['partial'] else ''}{count:,}"


def cost(run: Run) -> str:
    usage = run["usage"]
    if not run["finished_at"]:
        return ""
    return ("≥" if usage["partial"] and usage["cost_micros"] is not None else "") + dollars(usage["cost_micros"])


def total_tokens(totals: Totals) -> str:
    return _with_unknown("unknown" if totals["tokens"] is None else f"{totals['tokens']:,}", totals["unknown_tokens"])


def total_cost(totals: Totals) -> str:
    return _with_unknown(dollars(totals["cost_micros"]), totals["unknown_cost"])


def _with_unknown(figure: str, runs: int) -> str:
    return f"{figure} + {count(runs, 'run')} unknown" if runs and figure != "unknown" else figure


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def untried(run: Run) -> list[str]:
    """The steps that a completed test did not reach."""
    return [step["id"] for step in run["steps"] if step["reason"] == "not_taken"]


def forecast(coming: Forecast) -> str:
    runs = f"{count(coming['runs'], 'run')} in 30 days"
    if coming["cost_micros"] is None:
        return f"{runs}, at an unknown cost: no completed run has shown a price"
    each = f"{runs} at {dollars(coming['run_cost_micros'])}" + (
        ", if each wakes the agent" if coming["at_most"] else ""
    )
    capped = "; the daily budget would stop the rest" if coming["capped"] else ""
    return f"{'up to' if coming['at_most'] else 'about'} {dollars(coming['cost_micros'])} a month ({each}{capped})"


def delivery(state: Delivery) -> str:
    if state["status"] == "delivered" or not state["error"]:
        return f"{state['status']}: {state['destination']}"
    return f"{state['status']}: {state['destination']}, after {count(state['attempts'], 'attempt')} ({state['error']})"


def review(seen: Review) -> str:
    """What is not trusted yet, in full."""
    parts = [
        f"# {item['file']} ({item['state']})\n{item['text']}"
        if item["text"]
        else f"# {item['name']} is gone from {item['file']}, and will be deleted."
        for item in seen["items"] + seen["library"]
        if item["state"] in ("new", "changed", "gone")
    ]
    return "\n\n".join(parts)


def audit_details(entry: AuditEntry) -> str:
    whose = [f"{entry['owner']}'s"] if entry["owner"] not in (None, entry["user"], entry["subject"]) else []
    details = {key: text[:12] if key in ("digest", "commit") else text for key, text in entry["details"].items()}
    return " · ".join([*whose, *(f"{key.replace('_', ' ')} {text}" for key, text in details.items())])
