"""The templates, and the filters that they use. Everything is escaped unless a filter here vouches for it."""

import json
from pathlib import PurePath

import jinja2
from jinja2.runtime import Context
from markupsafe import Markup

from rota.core import capabilities, limits, phrases, states, tiers
from rota.core.commands import NAMED, aimed_at
from rota.core.policy import NOT_FOR_MEMBERS
from rota.core.times import short_duration
from rota.core.usage import dollars
from rota.core.views import Automation, Outcome, Run
from rota.web import text
from rota.web.pickers import people_options, workspace_options
from rota.web.step_tree import step_links


def tone(run: Run | Outcome) -> str:
    """The colour and shape of an outcome."""
    if run["status"] == "completed":
        return {"nothing": "quiet", "attention": "warn"}.get(run["verdict"] or "", "ok")
    if run["status"] == "waiting":
        return "warn"
    if run["status"] in states.BAD:
        return "bad"
    return "off" if run["status"] in states.FINAL else "busy"


def state_tone(automation: Automation) -> str:
    if automation["error"]:
        return "bad"
    if automation["held"] and not automation["deleted"]:
        return "warn"
    if automation["enabled"]:
        return "ok"
    return "warn" if automation["paused_by"] not in (None, "user") and not automation["deleted"] else "off"


def awaits(automation: Automation) -> str | None:
    """The event that starts it, if it has no times."""
    events = {"watch": "a file", "webhook": "a call of its webhook", "after": f"the end of {automation['after']}"}
    return next((words for key, words in events.items() if automation.get(key)), None)


def timeout(automation: Automation) -> str:
    if automation["kind"] == "command" and not automation["check"]:
        return automation["timeout"] or automation["command_timeout"] or short_duration(limits.COMMAND_TIMEOUT)
    return automation["timeout"] or short_duration(limits.AGENT_TIMEOUT)


def result(run: Run | Outcome) -> str:
    """An outcome in a word or two."""
    if run["verdict"] == "blocked":
        return "blocked"
    if run["status"] == "waiting":
        return "waiting"
    return {"quiet": "quiet", "warn": "attention"}.get(tone(run)) or words(run["status"])


def words(name: str) -> str:
    return name.replace("_", " ")


def moment(instant: str | None, form: str = "near") -> Markup:
    """The page's script rewrites it in the viewer's zone: as `near`, `exact`, `clock` or `relative`."""
    if not instant:
        return Markup("")
    return Markup('<time datetime="{}" data-form="{}">{} {} UTC</time>').format(
        instant, form, instant[:10], instant[11:16]
    )


def compact(number: int | None) -> str:
    if number is None:
        return "unknown"
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if number >= size * 0.99995 and number >= 10_000:
            return f"{number / size:.1f}{suffix}"
    return f"{number:,}"


def setting(value: object) -> str:
    """The value of a definition's key, on one line."""
    if isinstance(value, dict):
        return ", ".join(f"{words(key)}: {setting(inner)}" for key, inner in value.items() if inner is not None)
    if isinstance(value, list):
        return ", ".join(map(setting, value))
    return ("no", "yes")[value] if isinstance(value, bool) else str(value)


def as_json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


@jinja2.pass_context
def ticks(page: Context, sentence: str) -> Markup:
    """Shows the `commands` in one of Rota's messages as code."""
    parts, machine = NAMED.split(sentence), getattr(page.get("visit"), "machine", None)
    code = Markup("<code>{}</code>")
    return Markup("").join(code.format(aimed_at(machine, p)) if i % 2 else p for i, p in enumerate(parts))


templates = jinja2.Environment(
    loader=jinja2.PackageLoader("rota.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals.update(
    phrases=phrases,
    limits=limits,
    tiers=tiers,
    step_links=step_links,
    people_options=people_options,
    workspace_options=workspace_options,
    needed_by=capabilities.needed_by,
    NOT_FOR_MEMBERS=NOT_FOR_MEMBERS,
)
templates.filters.update(
    {f.__name__: f for f in (tone, state_tone, awaits, timeout, result, words, moment, compact, setting)},
    as_json=as_json,
    ticks=ticks,
    dollars=dollars,
    markdown=text.markdown,
    gist=text.gist,
    plain=text.plain,
    diff_lines=text.diff_lines,
    folder=lambda path: PurePath(path).name or path,
    pick=lambda key, mapping: mapping[key],
    number="{:,}".format,
)
