"""One's own password, sessions and API tokens."""

from starlette.responses import Response

from rota.client.allowances import AllowancesClient
from rota.client.people import PeopleClient
from rota.core.errors import NotFound, RotaError
from rota.core.people_views import NewCredential, UserBudget
from rota.web.pages.door import new_password
from rota.web.visit import Pages, Visit, damaged_form

page = Pages(forwards=False)
_NEWS = {"password": "Your password is changed, and your other sessions are ended."}


def people_of(visit: Visit) -> PeopleClient:
    if not visit.team:
        raise NotFound("This page is for a team. `rota user add NAME` adds a second person.")
    return PeopleClient(visit.client)


def budgets(visit: Visit) -> dict[str, UserBudget]:
    return {budget["user"]: budget for budget in AllowancesClient(visit.client).budgets()}


def revoke(visit: Visit) -> None:
    """The token or session that the form names."""
    people = people_of(visit)
    if not (
        end := {"revoke token": people.revoke_token, "end session": people.end_session}.get(visit.form.get("do", ""))
    ):
        raise damaged_form()
    end(visit.form.get("id", ""))


@page("GET", "/account")
def account(visit: Visit) -> Response:
    return _show(visit)


def _show(visit: Visit, made: NewCredential | None = None, error: RotaError | None = None) -> Response:
    people = people_of(visit)
    me = people.account()
    return visit.form_page(
        "team/account.html",
        error,
        me=me,
        budget=budgets(visit)[me["name"]],
        sessions=people.sessions(),
        tokens=people.tokens(),
        made=made,
        news=_NEWS.get(visit.query.get("done", "")),
    )


@page("POST", "/account")
def change(visit: Visit) -> Response:
    people, form = people_of(visit), visit.form
    try:
        match form.get("do"):
            case "password":
                people.change_password(new_password(visit), form.get("current"))
                return visit.redirect(visit.to("/account", done="password"))
            case "make token":
                return _show(visit, people.make_token(form.get("label", ""), expires=form.get("expires") or None))
            case _:
                revoke(visit)
    except RotaError as error:
        return _show(visit, error=error)
    return visit.redirect(visit.to("/account"))
