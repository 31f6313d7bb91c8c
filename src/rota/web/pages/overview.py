"""The overview."""

from starlette.responses import Response

from rota.core.overview_views import Period
from rota.web.charts import SpendChart, TimelineChart
from rota.web.pages.projects import reviews
from rota.web.pages.runs import ACTIVE
from rota.web.starters import STARTERS
from rota.web.visit import Pages, Visit

page = Pages()
_PERIODS: dict[Period, str] = {"today": "Today", "7d": "7 days", "30d": "30 days", "all": "All time"}
_SPANS = {"2h": (2, 1, 1), "24h": (24, 12, 6), "7d": (168, 48, 48)}  # hours back, ahead, and between ticks
_LANES = 12
_LISTED = 5


@page("GET", "/")
def overview(visit: Visit) -> Response:
    client, workspace = visit.client, visit.workspace
    period: Period = next((key for key in _PERIODS if key == visit.query.get("period")), "7d")
    span = next((key for key in _SPANS if key == visit.query.get("span")), "24h")
    back, ahead, tick = _SPANS[span]
    charted = client.stats(workspace, "7d") if period == "today" else None  # one bar is no chart
    stats = visit.stats(period)
    if not stats["automations"] and not client.runs(workspace=workspace, limit=1, brief=True)["items"]:
        return visit.page("welcome.html", starters=STARTERS, reviews=reviews(visit))
    return visit.page(
        "overview.html",
        stats=stats,
        approvals=visit.approvals(),
        periods=_PERIODS,
        span=span,
        spans=_SPANS,
        timeline=TimelineChart(client.timeline(workspace, back, ahead, _LANES), tick),
        most_lanes=_LANES,
        spend=SpendChart(charted or stats),
        attention=client.runs(workspace=workspace, needs_attention=True, limit=_LISTED, brief=True)["items"],
        active=client.runs(workspace=workspace, status=ACTIVE, limit=_LISTED)["items"],
    )
