"""The editor, as a form and as YAML. Whatever goes wrong, it comes back with all that was typed."""

import contextlib
import graphlib
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from starlette.responses import JSONResponse, Response

from rota.client.library import LibraryClient
from rota.core import yaml_text
from rota.core.daemon_views import Model
from rota.core.definition import written_in
from rota.core.errors import Conflict, Invalid, RotaError
from rota.core.schedule import TRIGGERS
from rota.core.steps import KINDS as STEP_KINDS
from rota.core.steps import outline, step_problems
from rota.core.validation import checked
from rota.core.values import plain_keys, snake
from rota.core.views import Automation, Preview
from rota.web import text
from rota.web.diagram import Diagram
from rota.web.draft import Draft, with_stored_types
from rota.web.fields import FIELDS, KINDS, WHENS
from rota.web.pages.starting import begin
from rota.web.starters import STARTERS
from rota.web.step_edits import EDITS, Shape, edited
from rota.web.visit import Pages, Visit

page = Pages()
_MODEL_KEYS = ("model", "thinking")
_TIMING = (*TRIGGERS, "timezone", "after_on")
_SUGGESTED = 100


@dataclass
class Editing:
    id: str | None  # None for a new automation
    revision: int  # that the edit is based on
    draft: Draft | None = None  # one of these two
    yaml: str = ""
    problem: str | None = None
    errors: dict[str, str] = field(default_factory=dict)  # by field
    overwrites: str | None = None  # after a conflict: what saving would change in the newer revision

    def has_any(self, keys: tuple[str, ...]) -> bool:
        """Whether any of these fields holds a value or an error, and so must not be folded away."""
        typed = self.draft.typed if self.draft else {}
        return any(key in self.errors or typed.get(key, "") not in ("", FIELDS[key].default) for key in keys)


@cache
def _zones() -> list[str]:
    return sorted(zone for zone in available_timezones() if "/" in zone or zone == "UTC")


def _show(visit: Visit, editing: Editing, status: int = 200) -> Response:
    values = {"fields": FIELDS, "kinds": KINDS, "whens": WHENS, "zones": _zones(), "step_kinds": STEP_KINDS}
    stored: dict[str, list[str]] = {"secrets": [], "destinations": [], "leaders": []}
    with contextlib.suppress(RotaError):  # what was typed must come back even so
        stored["secrets"] = [secret["name"] for secret in visit.client.secrets()]
        stored["destinations"] = [destination["name"] for destination in visit.client.destinations()]
        others = visit.client.automations(visit.workspace, limit=_SUGGESTED)["items"]
        stored["leaders"] = [other["name"] for other in others if other["id"] != editing.id]
    return visit.page("editor.html", status, e=editing, **values, **stored)


@page("GET", "/automations/new")
def new(visit: Visit) -> Response:
    keys = STARTERS.get(visit.query.get("template", ""), {})
    if original := visit.query.get("copy"):
        keys = written_in(visit.client.automation(original))
        keys["name"] += " copy"
    own = [place for place in visit.workspaces if visit.workspace or not visit.other_owner(place)]
    paths = [place["path"] for place in visit.keep_to_workspace(own)]
    return _show(visit, Editing(None, 0, Draft.of_keys({"workspace": paths[0] if len(paths) == 1 else None, **keys})))


@page("GET", "/automations/{id}/edit")
def edit(visit: Visit) -> Response:
    automation = visit.client.automation(visit.id)
    return _show(visit, Editing(automation["id"], automation["revision"], Draft.of_keys(written_in(automation))))


@page("POST", "/editor")
def submit(visit: Visit) -> Response:
    """`do` is `save`, `test`, an edit of the steps, or the view to change to."""
    form, wish = visit.form, visit.form.get("do", "save")
    revision = form.get("revision", "")
    editing = Editing(form.get("automation") or None, int(revision[:12]) if revision.isdecimal() else 0)
    editing.draft, editing.yaml = None if "yaml" in form else Draft.of_form(form), form.get("yaml", "")
    keys: dict[str, Any] = {}
    try:
        document = None if editing.draft else _read(editing.yaml)
        keys = editing.draft.keys() if editing.draft else document.data if document else {}
        if wish in EDITS and editing.draft:
            editing.draft.typed["steps"] = edited(editing.draft.typed["steps"], wish, form)
        elif wish == "yaml":
            editing.draft, editing.yaml = None, editing.yaml or yaml_text.write([keys])
        elif wish == "form":
            editing.draft = editing.draft or Draft.of_keys(keys)
        else:
            if editing.draft:
                editing.draft.require_what_was_chosen()
            with document.locating() if document else contextlib.nullcontext():
                saved = _save(visit, editing, keys)
            if wish == "test" and not saved["enabled"] and saved["terminated"] != "once":
                if saved["needs_test"]:
                    return begin(visit, saved, test=True)
                visit.client.enable(saved["id"])
            return visit.redirect(visit.to(f"/automations/{saved['id']}"))
    except RotaError as error:
        _explain(visit, editing, keys, error)
        return _show(visit, editing, error.http_status)
    return _show(visit, editing)


def _read(source: str) -> yaml_text.Document:
    documents = yaml_text.read(source.encode(), "The YAML")
    if len(documents) != 1 or not isinstance(documents[0].data, dict):
        raise Invalid("Write one automation here, as keys and values. `rota apply` takes several at once.")
    return documents[0]


def _save(visit: Visit, editing: Editing, keys: dict[str, Any]) -> Automation:
    places = [value for key, value in keys.items() if snake(key) == "workspace"]
    keys = {key: value for key, value in keys.items() if snake(key) != "workspace"}
    if len(places) != 1 or not isinstance(places[0], str):
        raise Invalid.field("workspace", "give the full path of one folder")
    stored = visit.client.automation(editing.id) if editing.id else None
    keys["workspace"] = _workspace_id(visit, places[0], stored["workspace"] if stored else visit.workspace)
    if not stored:
        return visit.client.create(keys, "project" if "in_project" in visit.form else "workspace")
    return visit.client.replace(stored["id"], editing.revision, with_stored_types(keys, stored))


def _known_workspace(visit: Visit, folder: str, chosen: str | None) -> str | None:
    """A shared folder is a workspace of each of its people. Another's is meant only if it was chosen."""
    found = [place for place in visit.workspaces if folder in (place["id"], place["path"])]
    named = (place["id"] for place in found if place["id"] in (chosen, folder))
    return next(named, None) or next((place["id"] for place in found if not visit.other_owner(place)), None)


def _workspace_id(visit: Visit, path: str, chosen: str | None) -> str:
    try:
        return _known_workspace(visit, path, chosen) or visit.client.register_workspace(path.strip())["id"]
    except Invalid as error:
        raise Invalid.field("workspace", error.cause) from None


def _explain(visit: Visit, editing: Editing, keys: dict[str, Any], error: RotaError) -> None:
    editing.problem = error.message
    if isinstance(error, Conflict) and not error.problems and editing.id:
        with contextlib.suppress(RotaError):
            newer = visit.client.automation(editing.id)
            editing.revision = newer["revision"]
            editing.overwrites = text.difference(Draft.of_keys(written_in(newer)).keys(), Draft.of_keys(keys).keys())
    elif (draft := editing.draft) and error.problems:
        elsewhere = []
        for problem in error.problems:
            key = next((key for key in FIELDS if f"{problem['field']}.".startswith(f"{key}.")), None)
            if key and draft.shows(FIELDS[key]):
                editing.errors.setdefault(key, draft.explain(key, problem))
            else:
                elsewhere.append(problem)
        editing.problem = Invalid.of(elsewhere).message


def _preview(visit: Visit, timing: dict[str, Any]) -> Preview:
    """An interval or a delay that is left as it is goes on counting from when it was set, not from now."""
    id = visit.form.get("automation")
    stored = visit.client.automation(id) if id else None
    if stored and all(stored.get(key) == value for key, value in timing.items()) and "timezone" in timing:
        return {"schedule": stored["schedule"], "upcoming": stored["upcoming"]}
    return visit.client.preview(timing)


@page("POST", "/editor/schedule")
def preview_schedule(visit: Visit) -> Response:
    draft, preview, problem = Draft.of_form(visit.form), None, None
    timing = {key: value for key, value in draft.keys(_TIMING).items() if key in _TIMING}
    try:
        preview = _preview(visit, timing) if draft.when in timing else None
    except Invalid as error:
        problem = error.cause
    return visit.fragment("parts/schedule.html", when=draft.when, preview=preview, problem=problem)


@page("POST", "/editor/graph")
def sketch(visit: Visit) -> Response:
    """While the text cannot be drawn, only the problem is sent, and the last drawing stays."""
    draft = None if "yaml" in visit.form else Draft.of_form(visit.form)
    diagram, outlines, problem = None, {}, ""
    try:
        document = None if draft else _read(visit.form["yaml"])
        keys = draft.keys(("steps", "inputs")) if draft else plain_keys(document.data if document else {})
        with document.locating() if document else contextlib.nullcontext():
            shape = checked(Shape, {key: keys.get(key) for key in ("steps", "inputs")}) if keys.get("steps") else None
            outlines = {step["id"]: step for step in outline(shape.steps if shape else [])}
            with contextlib.suppress(graphlib.CycleError):
                diagram = Diagram({id: step["needs"] for id, step in outlines.items()})
            if shape and (problems := step_problems(shape.steps, shape.inputs)):
                raise Invalid.of(problems[:1])
    except Invalid as error:
        found = error.problems[0] if error.problems else None
        problem = (
            draft.explain("steps", found) if draft and found and found["field"].startswith("steps") else error.message
        )
    response = visit.fragment("parts/sketch.html", diagram=diagram, outlines=outlines, problem=problem)
    if not diagram:
        response.headers.update({"HX-Retarget": "#sketch-problem", "HX-Reswap": "outerHTML"})
    return response


@page("GET", "/editor/names")
def list_names(visit: Visit) -> Response:
    """The library's items of some kinds that a run in `folder` could use, each with a line about it."""
    folder, library = visit.query.get("folder", "").strip().rstrip("/"), LibraryClient(visit.client)
    if visit.sees_everyone and visit.acting_as and not visit.workspace:
        visit.client.user = visit.acting_as["name"]  # only their own workspaces can be meant
    workspace = _known_workspace(visit, folder, visit.workspace)
    items = [item for kind in visit.query.get("kinds", "").split() for item in library.items(workspace, kind)]
    return JSONResponse([(item["name"], text.gist(item["description"])) for item in items if item["state"] == "active"])


@page("POST", "/editor/models")
def list_models(visit: Visit) -> Response:
    """Apart from the page, because asking Pi for its models can take a second."""
    draft, problem = Draft.of_form(visit.form), None
    models: list[Model] | None = None
    try:
        models = visit.client.models()
    except RotaError as error:
        problem = error.message
    editing, form = Editing(None, 0, draft), visit.form
    if all(draft.typed[key] == form.get(f"kept:{key}") for key in _MODEL_KEYS):  # an error stands until a new choice
        editing.errors = {key: said for key in _MODEL_KEYS if (said := form.get(f"error:{key}"))}
    return visit.fragment("parts/models.html", e=editing, fields=FIELDS, models=models, problem=problem)
