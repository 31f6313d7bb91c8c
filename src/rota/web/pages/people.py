"""The people of a team: adding, inviting and disabling them, and their roles and budgets."""

from starlette.responses import Response

from rota.client.allowances import AllowancesClient
from rota.core.errors import NotFound, RotaError
from rota.core.people_views import Link
from rota.core.policy import ROLES, Role, Thing
from rota.web.pages.account import budgets, people_of, revoke
from rota.web.visit import Pages, Visit

page = Pages()


def _grantable(visit: Visit) -> list[Role]:
    return [role for role in ROLES if visit.may("change", Thing("person", role=role))]


@page("GET", "/people")
def listing(visit: Visit) -> Response:
    return _list(visit)


def _list(visit: Visit, invitation: Link | None = None, error: RotaError | None = None) -> Response:
    values = {"users": people_of(visit).users(), "roles": _grantable(visit), "invitation": invitation}
    return visit.form_page("team/people.html", error, budgets=budgets(visit), **values)


@page("POST", "/people")
def add(visit: Visit) -> Response:
    try:
        added = people_of(visit).add(visit.form.get("name", "").strip(), visit.form.get("role", ""), token=False)
    except RotaError as error:
        return _list(visit, error=error)
    return _list(visit, added["invitation"])


@page("GET", "/people/{id}")
def person(visit: Visit) -> Response:
    return _show(visit)


def _show(visit: Visit, invitation: Link | None = None, error: RotaError | None = None) -> Response:
    people = people_of(visit)
    if not (user := next((user for user in people.users() if user["name"].lower() == visit.id.lower()), None)):
        raise NotFound("There is no such person.")
    return visit.form_page(
        "team/person.html",
        error,
        user=user,
        budget=budgets(visit)[user["name"]],
        roles=_grantable(visit),
        sessions=people.sessions(user["name"]) if visit.sees_everyone else None,
        tokens=people.tokens(user["name"]) if visit.sees_everyone else None,
        invitation=invitation,
    )


@page("POST", "/people/{id}")
def change(visit: Visit) -> Response:
    people, form, name = people_of(visit), visit.form, visit.id
    try:
        match form.get("do"):
            case "invite":
                return _show(visit, people.invite(name))
            case "role":
                people.set_role(name, form.get("role", ""))
                if visit.acting_as and visit.acting_as["name"] == name:  # they may have no right to this page now
                    return visit.redirect(visit.to("/"))
            case "budget":
                dollars = {span: form.get(span, "").strip() or None for span in ("day", "month")}
                AllowancesClient(visit.client).change_budget(name, dollars)
            case "disable":
                people.disable(name)
            case "enable":
                people.enable(name)
            case "remove":
                people.remove(name)
                return visit.redirect(visit.to("/people"))
            case _:
                revoke(visit)
    except RotaError as error:
        return _show(visit, error=error)
    return visit.back("/people")
