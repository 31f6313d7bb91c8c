"""The workspaces that an admin shares with chosen people."""

from starlette.responses import Response

from rota.client.allowances import AllowancesClient
from rota.core.errors import Invalid, RotaError
from rota.web.pages.account import people_of
from rota.web.visit import Pages, Visit

page = Pages()


@page("GET", "/shares")
def listing(visit: Visit) -> Response:
    return _show(visit)


def _show(visit: Visit, error: RotaError | None = None) -> Response:
    names = [user["name"] for user in people_of(visit).users() if not user["disabled"]]
    shares = AllowancesClient(visit.client).shares()
    return visit.form_page("team/shares.html", error, shares=shares, names=names)


@page("POST", "/shares")
def change(visit: Visit) -> Response:
    allowances, form = AllowancesClient(visit.client), visit.form
    try:
        if form.get("do") == "unshare":
            allowances.unshare(form.get("workspace", ""), form.get("name", ""))
        elif not form.getlist("names"):
            raise Invalid("Choose at least one person.")
        else:
            allowances.share(visit.client.register_workspace(form.get("path", "").strip())["id"], form.getlist("names"))
    except RotaError as error:
        return _show(visit, error)
    return visit.redirect(visit.to("/shares"))
