"""The library: browsing, an item's page with its editor, trying it, and its chat."""

from functools import partial
from typing import Any, cast
from urllib.parse import quote

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from rota.client.library import LibraryClient, ToolStream
from rota.core.errors import Invalid, Refused, RotaError
from rota.core.library_views import ItemDetail, ItemRef, LibraryItem, place_of
from rota.core.views import ItemScope
from rota.web.input_form import InputForm, given_in
from rota.web.visit import Pages, Visit, damaged_form

page = Pages()
ITEM = "/library/{place}/{kind}/{name}"
_ROWS = 200


def path_of(item: LibraryItem) -> str:
    return f"/library/{quote(place_of(item).replace('/', '~'))}/{item['kind']}/{quote(item['name'].replace('/', '~'))}"


def ref_in(visit: Visit) -> ItemRef:
    given = visit.request.path_params
    pack = given["place"].replace("~", "/") if "~" in given["place"] else None
    scope = cast(ItemScope, "pack" if pack else given["place"])
    return ItemRef(given["kind"], given["name"].replace("~", "/"), visit.workspace, scope, pack)


def render(visit: Visit, name: str, error: RotaError | None, **values: Any) -> Response:
    return visit.form_page(f"library/{name}.html", error, path_of=path_of, **values)


@page("GET", "/library")
def listing(visit: Visit) -> Response:
    return _listing(visit)


def _listing(visit: Visit, error: RotaError | None = None) -> Response:
    items = LibraryClient(visit.client).items(visit.workspace, visit.query.get("kind"), visit.query.get("search"))
    waiting = sum(item["status"] == "submitted" for item in items) if not visit.query.keys() & {"kind", "search"} else 0
    shown, more = visit.paged(items, _ROWS)
    return render(visit, "list", error, items=shown, total=len(items), next=more, waiting=waiting)


@page("POST", "/library")
def create(visit: Visit) -> Response:
    form = visit.form
    keys = {key: form.get(key) or None for key in ("scope", "language", "description")}
    try:
        item = LibraryClient(visit.client).create(
            form.get("kind", ""), form.get("name", ""), workspace=visit.workspace, **keys
        )
    except RotaError as error:
        return _listing(visit, error)
    return visit.redirect(visit.to(path_of(item)))


@page("GET", ITEM)
def show(visit: Visit) -> Response:
    return _show(visit)


def _show(visit: Visit, error: RotaError | None = None) -> Response:
    item = LibraryClient(visit.client).show(ref_in(visit), visit.query.get("file"))
    path = visit.query.get("file") or next((file["path"] for file in item["files"]), "")
    file = next((file for file in item["files"] if file["path"] == path), None)
    form = InputForm(item["inputs"])
    at_fields = error and visit.form.get("do") == "run" and form.refuse(visit.form, error)
    folders = [place["path"] for place in visit.keep_to_workspace(visit.workspaces)]
    return render(
        visit, "item", error, item=item, path=path, file=file, form=form, at_fields=at_fields, folders=folders
    )


def _call_of(visit: Visit, item: ItemDetail) -> tuple[str, dict[str, str]]:
    """The workspace and inputs of the form. What runs there must be the item on this page."""
    try:
        workspace = visit.client.register_workspace(visit.form.get("folder", "").strip())["id"]
    except Invalid as error:  # it speaks of `path`, which many items have as an input
        raise Invalid(f"Folder: {error.cause}") from None
    namesakes = LibraryClient(visit.client).items(workspace, item["kind"], name=item["name"])
    if not any(other["folder"] == item["folder"] and other["state"] == "active" for other in namesakes):
        raise Refused(f"In that folder, this {item['kind']} is shadowed, untrusted or broken.")
    return workspace, given_in(visit.form)


@page("POST", ITEM)
def change(visit: Visit) -> Response:
    library, ref, form = LibraryClient(visit.client), ref_in(visit), visit.form
    edit, path = partial(library.edit, ref, form.get("digest", "")), form.get("path", "")
    try:
        match form.get("do"):
            case "save":
                return visit.redirect(visit.to(path_of(edit({path: form.get("text", "")})), file=path, saved=1))
            case "remove file":
                return visit.redirect(visit.to(path_of(edit({path: None}))))
            case "remove":
                library.remove(ref)
                return visit.redirect(visit.to("/library"))
            case "copy":
                return visit.redirect(visit.to(path_of(library.copy(ref))))
            case "run":
                run = library.run_task(ref.name, *_call_of(visit, library.show(ref)))
                return visit.redirect(visit.to(f"/runs/{run['id']}"))
        raise damaged_form()
    except RotaError as error:
        return _show(visit, error)


class _Trial(Response):
    """Leaving the page stops the tool."""

    def __init__(self, visit: Visit, stream: ToolStream) -> None:
        self._stream, self._events = stream, visit.site.streams.respond(iter(stream))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._events(scope, receive, send)
        finally:
            self._stream.hang_up()


@page("POST", ITEM + "/try")
def try_tool(visit: Visit) -> Response:
    item = LibraryClient(visit.client).show(ref_in(visit))
    return _Trial(visit, ToolStream(visit.client, item["name"], *_call_of(visit, item)))


@page("GET", ITEM + "/chat")
def chat(visit: Visit) -> Response:
    return _chat(visit)


def _chat(visit: Visit, error: RotaError | None = None) -> Response:
    library, ref = LibraryClient(visit.client), ref_in(visit)
    return render(visit, "chat", error, item=library.show(ref), chat=library.chat(ref))


@page("POST", ITEM + "/chat")
def talk(visit: Visit) -> Response:
    library, ref, form = LibraryClient(visit.client), ref_in(visit), visit.form
    try:
        if form.get("do") == "accept":
            return visit.redirect(visit.to(path_of(library.accept(ref, form.get("digest", ""))), saved=1))
        library.discard(ref) if form.get("do") == "discard" else library.say(ref, form.get("message", ""))
    except RotaError as error:
        return _chat(visit, error)
    return visit.redirect(visit.here())
