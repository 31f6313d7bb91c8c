"""Runs: the list, one in full with its transcript and log, and what can be done with them."""

import contextlib
from collections.abc import Iterator
from copy import copy
from itertools import chain
from typing import Any

from starlette.responses import PlainTextResponse, Response, StreamingResponse

from rota.core import limits, states
from rota.core.errors import Invalid, NotFound
from rota.core.log_views import Transcript
from rota.core.run_steps import is_graph, is_within
from rota.core.views import Page, Run
from rota.web import export, text
from rota.web.step_tree import Node, StepTree
from rota.web.turns import turns_of
from rota.web.visit import Pages, Visit

page = Pages()
ACTIVE = ",".join(states.MOVES)
_GROUPS = {"active": ACTIVE, "bad": ",".join(sorted(states.BAD))}
_SINCE = ("1h", "24h", "7d", "30d")
_ROWS = 50
_STEP_ROWS = 100
_MESSAGES = 100
_DIFF_LINES = 1_500
_LOG_WAIT = 15


def _found(visit: Visit, cursor: str | None, limit: int) -> Page[Run]:
    query = visit.query
    status = query.get("status", "")
    return visit.client.runs(
        query.get("automation"),
        workspace=visit.workspace,
        status=_GROUPS.get(status, status) or None,
        needs_attention="attention" in query,
        since=query.get("since"),
        search=query.get("search"),
        cursor=cursor,
        limit=limit,
        brief=True,
    )


@page("GET", "/runs")
def listing(visit: Visit) -> Response:
    found = _found(visit, visit.query.get("cursor"), _ROWS)
    statuses = sorted(states.FINAL | {states.Status.WAITING})
    return visit.page(
        "runs.html",
        found=found,
        statuses=statuses,
        spans=_SINCE,
        approvals=visit.approvals(),
        own_unseen=_own_unseen(visit),
    )


def _own_unseen(visit: Visit) -> int | None:
    """In a list of everyone's runs, where marking all as seen keeps to the visitor's own."""
    if not (visit.acting_as and visit.sees_everyone) or visit.person or visit.workspace:
        return None
    own = copy(visit.client)
    own.user = visit.acting_as["name"]
    return own.stats(period="today")["needs_attention"]


@page("GET", "/runs.csv")
def download(visit: Visit) -> Response:
    """Every run that the filters match."""

    def pages(found: Page[Run]) -> Iterator[list[Run]]:
        yield found["items"]
        while found["next"]:
            yield (found := _found(visit, found["next"], limits.PAGE_ITEMS))["items"]

    rows = export.as_csv(pages(_found(visit, None, limits.PAGE_ITEMS)), visit.sees_everyone)
    headers = {"Content-Disposition": 'attachment; filename="rota-runs.csv"'}
    return StreamingResponse(rows, media_type="text/csv", headers=headers)


def _offset(visit: Visit, key: str = "offset") -> int:
    offset = visit.query.get(key, "0")
    if not offset.isdecimal() or len(offset) > 12:
        raise Invalid.field(key, "must be a whole number")
    return int(offset)


def _step_rows(visit: Visit, tree: StepTree, chosen: Node | None) -> dict[str, Any]:
    """The page of the table that holds the row numbered `rows`, or else the chosen step."""
    nodes = [node for node in tree.in_order if visit.query.get("state") in (None, node.state)]
    row = _offset(visit, "rows") or next((number for number, node in enumerate(nodes, 1) if node is chosen), 1)
    first = max(min(row, len(nodes)) - 1, 0) // _STEP_ROWS * _STEP_ROWS
    return {"rows": nodes[first : first + _STEP_ROWS], "first": first, "count": len(nodes)}


@page("GET", "/runs/{id}")
def show(visit: Visit) -> Response:
    run = visit.client.run(visit.id)
    tree = StepTree(run) if is_graph(run) else None
    chosen = tree.nodes.get(visit.query.get("step", "")) if tree else None
    agents = [step["id"] for step in run["steps"] if step["kind"] == "prompt" and step["started_at"]]
    speaker = chosen.id if chosen else agents[-1] if tree and agents else None
    transcript: Transcript = {"messages": [], "next": None}
    if speaker or not tree:
        transcript = visit.client.transcript(run["id"], _offset(visit), _MESSAGES, speaker)
    tested = visit.client.automation(run["automation_id"]) if "test" in visit.query else None
    diff: list[str] = []
    with contextlib.suppress(NotFound):  # the branch is still worth naming
        diff = visit.client.diff(run["id"])["diff"].rstrip("\n").split("\n") if run["branch"] else []
    return visit.page(
        "run.html",
        run=run,
        tree=tree,
        chosen=chosen,
        table=tree and _step_rows(visit, tree, chosen),
        speaker=speaker,
        is_answer=any(step["kind"] == "prompt" and step["output"] == run["output"] for step in run["steps"]),
        diff="\n".join(diff[:_DIFF_LINES]),
        lines_left_out=max(len(diff) - _DIFF_LINES, 0),
        turns=turns_of(transcript["messages"]),
        later=transcript["next"],
        tested=tested,
    )


@page("GET", "/runs/{id}/log")
def follow_log(visit: Visit) -> Response:
    id = visit.id

    def pieces(offset: int) -> Iterator[object]:
        while True:
            log = visit.client.log(id, offset, _LOG_WAIT)
            yield {**log, "entries": [{**entry, "text": text.plain(entry["text"])} for entry in log["entries"]]}
            if log["done"]:
                return
            offset = log["offset"]

    return visit.site.streams.respond(pieces(_offset(visit)))


@page("GET", "/runs/{id}/log.txt")
def download_log(visit: Visit) -> Response:
    """With `step`, only that step's part, and that of the steps inside it."""
    step = visit.query.get("step")
    pieces = (
        entry["text"] for entry in visit.client.log_entries(visit.id) if not step or is_within(entry["step"], step)
    )
    return StreamingResponse(chain([next(pieces, "")], pieces), media_type="text/plain")


@page("GET", "/runs/{id}/diff.txt")
def download_diff(visit: Visit) -> Response:
    return PlainTextResponse(visit.client.diff(visit.id)["diff"])


@page("POST", "/runs/seen")
def mark_all_seen(visit: Visit) -> Response:
    visit.client.mark_all_seen(visit.workspace)
    return visit.back()


@page("POST", "/runs/{id}/seen")
def mark_seen(visit: Visit) -> Response:
    visit.client.mark_seen(visit.id)
    return visit.back()


@page("POST", "/runs/{id}/decide")
def decide(visit: Visit) -> Response:
    form = visit.form
    if form.get("decision") not in ("approve", "reject"):
        raise Invalid.field("decision", "must be approve or reject")
    visit.client.decide(
        visit.id, form["decision"] == "approve", form.get("step"), form.get("comment", "").strip() or None
    )
    return visit.back()


@page("POST", "/runs/{id}/cancel")
def cancel(visit: Visit) -> Response:
    visit.client.cancel(visit.id)
    return visit.back()
