"""A project's `.rota` files: what they would run, trusting them, and importing its pi-schedule jobs."""

from starlette.responses import Response

from rota.client.imports import import_jobs
from rota.core.consent import what_would_run
from rota.core.definition import Definition, written_in
from rota.core.errors import Conflict, NotFound
from rota.core.views import Automation, Review, Workspace
from rota.web import text
from rota.web.visit import Pages, Visit

page = Pages()
_ROWS = 100


def _with_files(visit: Visit) -> list[Workspace]:
    return visit.keep_to_workspace(visit.client.workspaces(with_files=True)) if visit.has("projects") else []


def reviews(visit: Visit) -> list[Review]:
    return [visit.client.review(place["id"]) for place in _with_files(visit)]


def in_full(automation: Automation, confined: bool) -> str:
    """As it is put to a person who must say yes."""
    return what_would_run(Definition.read(written_in(automation), "UTC"), confined)


@page("GET", "/projects")
def listing(visit: Visit) -> Response:
    """Those with files come first."""
    places = visit.keep_to_workspace(visit.workspaces)
    filed = {place["id"] for place in _with_files(visit)}
    places.sort(key=lambda place: place["id"] not in filed)
    shown, more = visit.paged(places, _ROWS)
    return visit.page(
        "projects.html",
        places=shown,
        reviews={place["id"]: visit.client.review(place["id"]) for place in shown if place["id"] in filed},
        next=more,
    )


@page("GET", "/projects/{id}")
def show(visit: Visit) -> Response:
    review = visit.client.review(visit.id)
    filed = {each["id"]: each for each in visit.client.all_automations(review["workspace"]) if each["source"]}
    changes = {
        item["id"]: text.line_difference(in_full(filed[item["id"]], review.get("confined", False)), item["text"])
        for item in review["items"]
        if item["state"] == "changed" and item["id"] in filed and not filed[item["id"]]["error"]
    }
    return visit.page("project.html", review=review, filed=filed.values(), changes=changes)


@page("POST", "/projects/{id}/trust")
def trust(visit: Visit) -> Response:
    """The digest is that of the page that the person read, so nothing newer is trusted unseen."""
    review = visit.client.review(visit.id)
    review["digest"] = visit.form.get("digest", "")
    try:
        visit.client.trust(review)
    except Conflict:
        return visit.redirect(visit.to(f"/projects/{review['workspace']}", stale=1))
    return visit.redirect(visit.to(f"/projects/{review['workspace']}"))


@page("GET", "/projects/{id}/import")
@page("POST", "/projects/{id}/import")
def bring_over(visit: Visit) -> Response:
    """Looking is a dry run."""
    review = visit.client.review(visit.id)
    if not review["importable"]:
        raise NotFound(f"{review['path']} has no pi-schedule file that is still to be imported.")
    dry_run = visit.request.method != "POST"
    report = import_jobs(visit.client, "pi-schedule", review["importable"], near=review["path"], dry_run=dry_run)
    return visit.page("import.html", review=review, report=report)
