"""What the frame around every page calls: its own update, the stream of changes, and signing out."""

from starlette.responses import Response

from rota.client.people import PeopleClient
from rota.web.visit import Pages, Visit

page = Pages()


@page("GET", "/frame")
def frame(visit: Visit) -> Response:
    """For a page whose own content must stay as it is, such as the editor."""
    return visit.page("frame.html")


@page("GET", "/events")
def changes(visit: Visit) -> Response:
    """The daemon's events. A null is a sign of life."""
    return visit.site.streams.respond(visit.client.events())


@page("POST", "/sign-out")
def sign_out(visit: Visit) -> Response:
    if not visit.has_token:
        PeopleClient(visit.gateway).end_session("current")
    response = visit.redirect("/sign-in")
    response.delete_cookie(visit.site.signer.cookie)
    response.delete_cookie(visit.half_cookie)
    return response
