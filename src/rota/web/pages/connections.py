"""Destinations and secrets. Their values go in, and no page ever holds one, not even after an error."""

from starlette.responses import Response

from rota.core.errors import RotaError
from rota.core.pasted import secret_in
from rota.web.visit import Pages, Visit, damaged_form

page = Pages()


@page("GET", "/connections")
def listing(visit: Visit) -> Response:
    return _show(visit)


def _show(visit: Visit, news: str | None = None, error: RotaError | None = None) -> Response:
    stored = {"destinations": visit.client.destinations(), "secrets": visit.client.secrets()}
    return visit.form_page("connections.html", error, news=news, **stored)


@page("POST", "/connections")
def change(visit: Visit) -> Response:
    client, name, value = visit.client, visit.form.get("name", ""), visit.form.get("value", "")
    try:
        match visit.form.get("do"):
            case "add destination":
                client.set_destination(name, value)
            case "try destination":
                client.try_destination(name)
                return _show(visit, news=f"A trial message was sent to {name}.")
            case "remove destination":
                client.remove_destination(name)
            case "add secret":
                client.set_secret(name, secret_in(value))
            case "remove secret":
                client.remove_secret(name)
            case _:
                raise damaged_form()
    except RotaError as error:
        return _show(visit, error=error)
    return visit.redirect(visit.to("/connections"))
