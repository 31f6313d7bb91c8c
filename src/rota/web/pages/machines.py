"""All machines, and their tokens. Each is asked apart from the others, so that a slow one holds up only its card."""

import contextlib
import queue
import threading
from collections.abc import Iterator, Mapping

from starlette.responses import Response

from rota.client.machines import MachinesClient
from rota.core.errors import Invalid, RotaError
from rota.core.machines import LOCAL, standing
from rota.web.rendering import templates
from rota.web.visit import Pages, Visit, damaged_form

page = Pages(forwards=False)
_REST_SECONDS = 0.1  # between two looks at one machine, times the number of machines
_SIGN_OF_LIFE_SECONDS = 10


@page("GET", "/machines")
def all_machines(visit: Visit) -> Response:
    return _show(visit)


def _show(visit: Visit, error: RotaError | None = None) -> Response:
    return visit.form_page("machines.html", error, listed=MachinesClient(visit.client).listed(), local=LOCAL)


@page("POST", "/machines")
def change(visit: Visit) -> Response:
    """Tokens go in, and no page ever holds one, not even after an error."""
    client, form = MachinesClient(visit.client), visit.form
    name, token = form.get("name", "").strip(), form.get("token", "")
    try:
        if not name:
            raise Invalid("Name the machine.")
        match form.get("do"):
            case "add":
                client.add(name, form.get("url", ""), token, form.get("ca", "").strip() or None, "allow_http" in form)
            case "remove":
                client.remove(name)
            case "store token":
                client.set_token(name, token, shared=form.get("whose") == "shared")
            case "forget token":
                client.forget_token(name)
            case _:
                raise damaged_form()
    except RotaError as error:
        return _show(visit, error)
    return visit.redirect("/machines")


@page("GET", "/machines/cards")
def cards(visit: Visit) -> Response:
    """A machine's card, whenever it changes. A null is a sign of life."""
    names = [machine["name"] for machine in MachinesClient(visit.client).listed()]
    return visit.site.streams.respond(_changes(visit, [LOCAL, *names]))


def _changes(visit: Visit, names: list[str]) -> Iterator[object]:
    news: queue.SimpleQueue[dict[str, str] | RotaError] = queue.SimpleQueue()
    left = threading.Event()

    def watch(name: str) -> None:
        shown = None
        try:
            while not left.is_set():
                if (status := _status(visit, name)) != shown:
                    shown, card = status, templates.get_template("parts/machine.html")
                    news.put({"name": name, "html": card.render(m=status, machine=name != LOCAL and name)})
                left.wait(_REST_SECONDS * max(len(names), 4))
        except RotaError as error:  # the gateway has gone, or the machine was removed
            news.put(error)

    try:
        for name in names:
            threading.Thread(target=watch, args=(name,), daemon=True).start()
        while True:
            item = None
            with contextlib.suppress(queue.Empty):
                item = news.get(timeout=_SIGN_OF_LIFE_SECONDS)
            if isinstance(item, RotaError):
                return
            yield item
    finally:
        left.set()


def _status(visit: Visit, name: str) -> Mapping[str, object]:
    if name != LOCAL:
        return MachinesClient(visit.client).status(name)
    health = visit.client.health()
    return standing(health, None if health["problems"] else visit.client.stats(period="today"))
