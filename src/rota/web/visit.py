"""What a page's handler is given, and how it answers. Handlers block on the client, so each runs in a thread."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from rota.client import Client
from rota.client.machines import MachinesClient
from rota.client.people import PeopleClient
from rota.core import capabilities
from rota.core.daemon_views import Health
from rota.core.errors import Invalid, RotaError, Unauthorized
from rota.core.machines import leaves_its_folder
from rota.core.origin import client_address
from rota.core.overview_views import Period, Stats
from rota.core.people_views import Account
from rota.core.policy import EVERYONES, MACHINE, Action, Actor, Thing, allows
from rota.core.views import Approval, Workspace
from rota.home import Home
from rota.settings import Settings
from rota.web import halves
from rota.web.assets import Assets
from rota.web.rendering import templates
from rota.web.signin import Signer
from rota.web.streams import Streams

T = TypeVar("T")

MOST_UNREAD = 99  # counted for the badge
_NOBODY = "nobody"  # as a token; with none at all, the socket would take the visitor for the owner


@dataclass(frozen=True)
class Site:
    daemon: Home | str  # and no client: each visit has its own, so that no page can act as anyone else
    settings: Settings
    signer: Signer
    assets: Assets
    label: str | None  # shown above every page
    streams: Streams = field(default_factory=Streams)


class Visit:
    def __init__(self, site: Site, request: Request, forwards: bool = True) -> None:
        self.site, self.request = site, request
        self.query: Mapping[str, str] = {key: value for key, value in request.query_params.items() if value}
        if not forwards and "machine" in self.query:
            self.query = {
                key: value for key, value in self.query.items() if key not in ("machine", "workspace", "person")
            }
        self.machine = self.query.get("machine")  # None for the daemon that serves the page
        self.workspace = self.query.get("workspace")
        self.form: ImmutableMultiDict[str, str] = ImmutableMultiDict()
        self.half_cookie, key = halves.cookie_name(site.signer.cookie, request), halves.key_of(request)
        self.half = request.cookies.get(self.half_cookie, "")
        # With a key, a whole session does not count: another port could set that cookie, and choose who we are.
        self.session = halves.joined(self.half, key) if key else request.cookies.get(site.signer.cookie, "")
        self.csrf = site.signer.csrf(self.session)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        self.has_token = scheme.lower() == "bearer"
        token = (token if self.has_token else self.session).strip()
        self.gateway = Client(site.daemon, token if token and token.isascii() and token.isprintable() else _NOBODY)
        peer, forwarded = request.client and request.client.host, request.headers.getlist("x-forwarded-for")
        address = client_address(peer, forwarded, proxied=bool(site.settings.served_hosts))
        self.gateway.transport.headers["X-Forwarded-For"] = address
        self.client = self.gateway.on(self.machine) if self.machine else self.gateway
        self.client.user = self.person = self.query.get("person")  # a Super Admin may keep the lists to one
        self.trouble: RotaError | None = None  # why the daemon could not say who this is
        self._stats: Stats | None = None

    @cached_property
    def account(self) -> Account | None:
        """Who is signed in."""
        try:
            return PeopleClient(self.gateway).account() if self.has_token or self.session else None
        except RotaError as error:
            self.trouble = None if isinstance(error, Unauthorized) else error
            return None

    @cached_property
    def acting_as(self) -> Account | None:
        """Who they are on the machine shown."""
        with contextlib.suppress(RotaError):
            return PeopleClient(self.client).account() if self.machine and self.account else self.account
        return None

    @property
    def team(self) -> bool:
        return bool(self.acting_as and self.acting_as["team"])

    def may(self, action: Action, thing: Thing) -> bool:
        """For choosing what to offer. The daemon decides what is done."""
        me = self.acting_as
        return me is not None and allows(Actor(me["id"], me["name"], me["role"]), action, thing)

    @property
    def is_admin(self) -> bool:
        return self.may("change", MACHINE)

    @property
    def sees_everyone(self) -> bool:
        """Lists then hold other people's things, and say whose."""
        return self.team and self.may("see", EVERYONES)

    def other_owner(self, thing: Mapping[str, Any]) -> str | None:
        """Whose it is, unless it is the visitor's own."""
        owner: str | None = thing.get("owner")
        return None if self.acting_as and owner == self.acting_as["name"] else owner

    @property
    def id(self) -> str:
        return str(self.request.path_params["id"])

    @property
    def section(self) -> str:
        return "/" + self.request.url.path.split("/")[1]

    @cached_property
    def health(self) -> Health | None:
        with contextlib.suppress(RotaError):
            health = self.client.health()
            return health if isinstance(health, dict) else None
        return None

    def has(self, feature: str | None) -> bool:
        """Whether to offer it. A machine that cannot be asked is given the benefit of the doubt."""
        return not feature or not self.health or feature in capabilities.shared(self.health.get("capabilities", ()))

    @cached_property
    def workspaces(self) -> list[Workspace]:
        return self.client.workspaces()

    def keep_to_workspace(self, places: list[Workspace]) -> list[Workspace]:
        return [place for place in places if self.workspace in (None, place["id"])]

    def paged(self, items: list[T], rows: int) -> tuple[list[T], int | None]:
        """Of a list that the API gives whole: this page's part, and the next one's cursor."""
        cursor = self.query.get("cursor", "")[:9]
        end = (int(cursor) if cursor.isdecimal() else 0) + rows
        return items[end - rows : end], end if len(items) > end else None

    def approvals(self) -> list[Approval]:
        return [one for one in self.client.approvals() if self.workspace in (None, one["workspace"])]

    def stats(self, period: Period) -> Stats:
        self._stats = self.client.stats(self.workspace, period)
        return self._stats

    def to(self, path: str, /, **query: object) -> str:
        """A link that stays on the chosen machine, and with the chosen person and workspace."""
        if self.machine:  # the ids in a path are that machine's words, and must not aim a form at anything else
            path = "/nowhere" if leaves_its_folder(path) else quote(path, safe="/%")
        wanted = {"machine": self.machine, "person": self.person, "workspace": self.workspace, **query}
        given = {key: value for key, value in wanted.items() if value}
        return f"{path}?{urlencode(given)}" if given else path

    def here(self, /, **changes: object) -> str:
        return self.to(self.request.url.path, **{**self.query, **changes})

    def fragment(self, template: str, status: int = 200, /, **values: Any) -> Response:
        return HTMLResponse(templates.get_template(template).render(visit=self, **values), status)

    def page(self, template: str, status: int = 200, /, **values: Any) -> Response:
        """With the frame's figures, unless the daemon cannot give them: the page may be there to say just that."""
        frame: dict[str, Any] = dict.fromkeys(("health", "counts", "unread")) | {"workspaces": [], "machines": []}
        with contextlib.suppress(RotaError):
            if self.account:
                frame["machines"] = MachinesClient(self.gateway).listed()
            if self.account and not (self.machine and values.get("unreachable")) and self.health:
                frame["health"] = self.health
                frame["workspaces"] = self.workspaces
                frame["counts"] = self._stats or self.stats("today")
                unread = self.client.notices(unread=True, limit=MOST_UNREAD)
                frame["unread"] = f"{len(unread['items']) or ''}{'+' if unread['next'] else ''}"
        return self.fragment(template, status, **frame, **values)

    def form_page(self, template: str, error: RotaError | None, /, **values: Any) -> Response:
        """One that comes back with the `error` when its form is refused."""
        return self.page(template, error.http_status if error else 200, error=error, **values)

    def redirect(self, url: str) -> Response:
        if "hx-request" in self.request.headers:
            return Response(status_code=204, headers={"HX-Redirect": url})
        return RedirectResponse(url, 303)

    def back(self, otherwise: str = "/") -> Response:
        """To the page that the form was on."""
        return self.redirect(own_path(self.form.get("back", "")) or self.to(otherwise))


def damaged_form() -> Invalid:
    return Invalid("The form is damaged. Reload the page.")


def own_path(url: str) -> str | None:
    """`url`, if no browser could read it as another site's."""
    return url if url[:1] == "/" and url[1:2] not in ("/", "\\") and url.isascii() and url.isprintable() else None


Handler = Callable[[Visit], Response]


@dataclass
class Pages:
    public: bool = False  # needs no sign-in
    forwards: bool = True  # can be about another machine; not so the pages of one's own account
    all: list[tuple[str, str, Handler]] = field(default_factory=list)

    def __call__(self, method: str, path: str) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            self.all.append((method, path, handler))
            return handler

        return add
