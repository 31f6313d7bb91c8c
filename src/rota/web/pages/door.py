"""What needs no sign-in: signing in, accepting an invitation, and the static files."""

import contextlib

from starlette.responses import FileResponse, Response

from rota.client.people import DoorClient, PeopleClient
from rota.core import limits
from rota.core.errors import Invalid, NotFound, RotaError, TooMany, Unauthorized
from rota.core.people_views import NewCredential
from rota.web import halves
from rota.web.visit import Pages, Visit, own_path

page = Pages(public=True)
_BROWSERS = {"Edg/": "Edge", "Firefox/": "Firefox", "Chrome/": "Chrome", "Safari/": "Safari"}
_SYSTEMS = {"Android": "Android", "iPhone": "iOS", "Windows": "Windows", "Mac OS": "macOS", "Linux": "Linux"}


def _door(visit: Visit) -> DoorClient:
    agent = visit.request.headers.get("user-agent", "")
    found = (next((name for sign, name in known.items() if sign in agent), "") for known in (_BROWSERS, _SYSTEMS))
    return DoorClient(visit.gateway, " on ".join(filter(None, found)) or None)


def ask_to_sign_in(visit: Visit, problem: str | None = None, status: int = 401) -> Response:
    request, passwords = visit.request, False
    wanted = visit.here() if request.method == "GET" and request.url.path != "/sign-in" else visit.form.get("back", "")
    with contextlib.suppress(RotaError):
        passwords = _door(visit).ways_in()["passwords"]
    lacks_key = not problem and visit.half and not halves.key_of(request)
    back = own_path(wanted) or "/"
    return visit.fragment("sign_in.html", status, problem=problem, passwords=passwords, back=back, lacks_key=lacks_key)


def _admit(visit: Visit, session: NewCredential) -> Response:
    """Goes on to another page, so that no code stays in the address bar."""
    if visit.session:
        with contextlib.suppress(Unauthorized):
            PeopleClient(visit.client).end_session("current")
    if not halves.are_needed(visit.request):
        return _with_cookie(visit, visit.back(), visit.site.signer.cookie, session["token"])
    if key := halves.kept_key(visit.request):  # a browser can take minutes to replace a worker that is in use
        response = visit.back()
    else:
        key = halves.new_key()
        response = visit.fragment("signing_in.html", key=key, back=own_path(visit.form.get("back", "")) or "/")
    return _with_cookie(visit, response, visit.half_cookie, halves.half_of(session["token"], key))


def _with_cookie(visit: Visit, response: Response, name: str, value: str) -> Response:
    headers = visit.request.headers
    https = (
        visit.site.settings.public_url == f"https://{headers['host'].lower()}"
        or headers.get("x-forwarded-proto") == "https"
        or headers.get("origin", "").startswith("https:")
    )
    seconds = int(limits.SESSION_LIFE.total_seconds())
    response.set_cookie(name, value, seconds, secure=https, httponly=True)
    return response


def _redeem(visit: Visit, code: str) -> NewCredential:
    token = visit.site.signer.redeem(code)
    return _door(visit).sign_in(token=token) if token else _door(visit).sign_in(link=code)


@page("GET", "/sign-in")
def follow_link(visit: Visit) -> Response:
    code = visit.query.get("code")
    if not code:
        return visit.back() if visit.account else ask_to_sign_in(visit)
    if visit.team:  # the link may be somebody else's, who would then get whatever is stored next
        return visit.fragment("team/switch.html", code=code)
    try:
        session = _redeem(visit, code)
    except (Unauthorized, Invalid):
        stale = "This link has been used, has expired, or is for another Rota."
        return visit.back() if visit.account else ask_to_sign_in(visit, stale)
    if visit.account and visit.session:  # a new session would void the forms in other tabs
        PeopleClient(visit.client).end_session(session["id"])
        return visit.back()
    return _admit(visit, session)


@page("POST", "/sign-in")
def sign_in(visit: Visit) -> Response:
    form = visit.form
    if "key" in form:  # a browser with no service worker, whose user agreed to a cookie that is whole
        return _with_cookie(visit, visit.back(), visit.site.signer.cookie, halves.joined(visit.half, form["key"]))
    try:
        if "code" in form:
            return _admit(visit, _redeem(visit, form["code"]))
        if "name" in form:
            return _admit(visit, _door(visit).sign_in(name=form["name"], password=form.get("password", "")))
        return _admit(visit, _door(visit).sign_in(token=form.get("token", "")))
    except TooMany as error:
        return ask_to_sign_in(visit, error.message, error.http_status)
    except (Unauthorized, Invalid) as error:
        return ask_to_sign_in(visit, "That is not this Rota's token." if "token" in form else error.message)


@page("GET", "/invitation")
def invitation(visit: Visit) -> Response:
    """Looking does not use it up, as a chat program looks at every link."""
    return _invitation(visit)


def _invitation(visit: Visit, problem: RotaError | None = None) -> Response:
    code = visit.form.get("code") or visit.query.get("code", "")
    try:
        invited = _door(visit).look_at_invitation(code)
    except (Unauthorized, Invalid):
        return ask_to_sign_in(visit, "This invitation has been used or has expired. Ask an admin for a new one.")
    status = problem.http_status if problem else 200
    return visit.fragment("team/invitation.html", status, invited=invited, code=code, problem=problem)


@page("POST", "/invitation")
def accept(visit: Visit) -> Response:
    try:
        return _admit(visit, _door(visit).accept_invitation(visit.form.get("code", ""), new_password(visit)))
    except (Unauthorized, Invalid, TooMany) as error:
        return _invitation(visit, error)


def new_password(visit: Visit) -> str:
    if visit.form.get("password") != visit.form.get("again"):
        raise Invalid("The two passwords differ.")
    return visit.form.get("password", "")


@page("GET", "/static/{version}/{id}")
def static_file(visit: Visit) -> Response:
    path = visit.site.assets.files.get(visit.id)
    if not path or not path.exists():
        raise NotFound("There is no such file. `rota setup` installs the dashboard's libraries.")
    scope = {"Service-Worker-Allowed": "/"} if visit.id == "session_worker.js" else {}
    return FileResponse(path, headers={"Cache-Control": "max-age=31536000, immutable", **scope})
