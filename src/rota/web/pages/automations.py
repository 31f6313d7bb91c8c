"""Automations: the cards, one in full, its revisions, and what can be done with it."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from starlette.responses import Response

from rota.core.definition import written_in
from rota.core.run_steps import is_graph
from rota.core.schedule import TRIGGERS
from rota.core.views import Automation, Run
from rota.web import text
from rota.web.diagram import MOST_BOXES, Diagram
from rota.web.fields import FIELDS
from rota.web.pages import projects
from rota.web.starters import STARTERS
from rota.web.step_tree import StepTree
from rota.web.visit import Pages, Visit
from rota.web.yaml_field import as_yaml

page = Pages()
_CARDS = 24
_RUNS = 10
_REVISIONS = 5
# An automation's page has a place for each of these keys, and lists all others that are set.
_SHOWN_APART = (
    "name",
    "description",
    "workspace",
    *TRIGGERS,
    "after_on",
    "wake_on",
    "model",
    "thinking",
    "tier",
    "timeout",
    "sandbox",
    "network",
    "host_network",
)


@page("GET", "/automations")
def cards(visit: Visit) -> Response:
    query = visit.query
    found = visit.client.automations(visit.workspace, query.get("search"), True, query.get("cursor"), _CARDS)
    reviews = [] if found["items"] or "search" in query else projects.reviews(visit)
    return visit.page("automations.html", found=found, starters=STARTERS, reviews=reviews)


def _agent_tiers(automation: Automation) -> list[str]:
    if "spending" not in automation:
        return []
    agents = [step for step in automation["steps"] or [] if "prompt" in step or "uses" in step]
    return sorted({step.get("tier", automation["tier"]) for step in agents or [{}]})


def _graph(visit: Visit, automation: Automation, runs: list[Run]) -> dict[str, Any] | None:
    """Its steps, in the states of this revision's latest run. With no outline, that run's are drawn."""
    outlines = {step["id"]: step for step in automation.get("graph", [])}
    begun = (run for run in runs if run["revision"] == automation["revision"] and run["started_at"])
    in_full = (visit.client.run(run["id"]) for run in begun if automation["kind"] in ("steps", "uses"))
    latest = next(filter(is_graph, in_full), None)
    tree = StepTree(latest) if latest else None
    if outlines:
        diagram = Diagram({id: step["needs"] for id, step in outlines.items()})
    elif tree:
        diagram = tree.diagram(tree.holder(None))
    else:
        return None
    return {"diagram": diagram, "outlines": outlines, "nodes": tree.nodes if tree else {}, "run": latest}


@page("GET", "/automations/{id}")
def show(visit: Visit) -> Response:
    automation = visit.client.automation(visit.id)
    runs = visit.client.runs(automation["id"], limit=_RUNS, brief=True)
    written = written_in(automation)
    # The answer needs Pi's list of models for an agent, and checks each step of a graph.
    # Where that is slow, it comes with the first update.
    quick = "spending" not in automation and len(automation.get("graph", [])) <= MOST_BOXES
    explain = quick or "x-live" in visit.request.headers or "why" in visit.query
    texts = {
        key: spec
        for key, spec in FIELDS.items()
        if spec.control in ("text", "code", "json", "yaml") or key in ("uses", "tool")
        if key not in _SHOWN_APART
    }
    return visit.page(
        "automation.html",
        a=automation,
        texts=[
            (spec, as_yaml(written[key]) if spec.control == "yaml" else written[key])
            for key, spec in texts.items()
            if key in written
        ],
        settings={key: value for key, value in written.items() if key not in (*texts, *_SHOWN_APART)},
        agent_tiers=_agent_tiers(automation),
        graph=_graph(visit, automation, runs["items"]),
        unapproved=automation["paused_by"] == "consent"
        and not automation["error"]
        and projects.in_full(automation, not visit.is_admin),
        approvals=[one for one in visit.client.approvals() if one["run"] in {run["id"] for run in runs["items"]}],
        runs=runs,
        why=visit.client.why(automation["id"]) if explain else None,
    )


@page("GET", "/automations/{id}/revisions")
def revisions(visit: Visit) -> Response:
    automation = visit.client.automation(visit.id)
    items = visit.client.revisions(automation["id"], visit.query.get("cursor"), _REVISIONS + 1)["items"]
    paths = {workspace["id"]: workspace["path"] for workspace in visit.workspaces}

    def readable(keys: Mapping[str, Any]) -> dict[str, Any]:
        return {key: paths.get(value, value) if key == "workspace" else value for key, value in keys.items()}

    changes = [
        (revision, text.difference(readable(before["definition"]) if before else {}, readable(revision["definition"])))
        for revision, before in zip_longest(items[:_REVISIONS], items[1:])
    ]
    older = items[_REVISIONS - 1]["revision"] if len(items) > _REVISIONS else None
    return visit.page("revisions.html", a=automation, changes=changes, older=older)


@page("POST", "/automations/{id}/enable")
def enable(visit: Visit) -> Response:
    visit.client.enable(visit.id)
    return visit.back()


@page("POST", "/automations/{id}/pause")
def pause(visit: Visit) -> Response:
    visit.client.pause(visit.id)
    return visit.back()


@page("POST", "/automations/{id}/delete")
def delete(visit: Visit) -> Response:
    visit.client.delete(visit.id)
    return visit.redirect(visit.to("/automations"))


@page("POST", "/automations/{id}/webhook-key")
def replace_webhook_key(visit: Visit) -> Response:
    visit.client.replace_webhook_key(visit.id)
    return visit.back()


@page("POST", "/automations/{id}/memory")
def edit_memory(visit: Visit) -> Response:
    visit.client.set_memory(visit.id, visit.form.get("text", ""))
    return visit.back()
