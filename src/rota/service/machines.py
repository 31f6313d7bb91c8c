"""Registering other daemons, deciding who reaches each and with which token, and asking how they are."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import orjson

from rota.core import limits, machines
from rota.core.errors import Conflict, Invalid, NotFound, Refused, RotaError
from rota.core.machines import Machine, MachineStatus, Trouble
from rota.core.policy import MACHINE, allows
from rota.service.access import require, require_person
from rota.service.context import Context
from rota.service.vault import Vault
from rota.store import machines as stored
from rota.store import users
from rota.store.database import Row

if TYPE_CHECKING:
    from rota.service.machine_link import Answer, Call, Link

_DEED = "change machines and their tokens"
_STATUS_SECONDS = 1.7  # for one that answers, but slowly
_links: dict[tuple[str, str, str | None], "Link"] = {}


@dataclass(frozen=True)
class Asked:
    """A request to forward. `path` and `query` are encoded."""

    method: str
    path: str
    query: str
    headers: Mapping[str, str]
    body: bytes
    waits: bool
    has_left: Callable[[], bool]  # whoever asked


def listed(ctx: Context) -> list[Machine]:
    """Those that the caller can reach."""
    return [_view(ctx, row) for row in stored.listed(ctx.db) if _reaches(ctx, row["name"])]


async def add(ctx: Context, name: str, url: str, token: str, ca: str | None, allow_http: bool) -> MachineStatus:
    """One that is down is registered all the same. One that refuses the token, or cannot be trusted, is not."""
    require_person(ctx, _DEED)
    name, url, token = machines.name_of(name), machines.address_of(url, allow_http), machines.token_of(token)
    if ca and url.startswith("http:"):
        raise Invalid.field("ca", "is for an https address")
    if url.replace("//localhost", "//127.0.0.1") == ctx.url:
        raise Invalid.field("url", "that is this daemon's own address")
    _require_room(ctx, name)
    link = await _new_link(name, url, ca)
    try:
        machine: Machine = {"name": name, "url": url, "private_ca": bool(ca), "token": "shared"}
        status = await _status(ctx, machine, link, token)
    finally:
        await link.aclose()
    if status["state"] in ("rejected", "untrusted"):
        raise Refused(f"{_cause(status)} It is not registered.")
    with ctx.db.transaction():
        _require_room(ctx, name)
        stored.add(ctx.db, name, url, ca)
        _shared(ctx).put("machine", name, token, ctx.stamp())
    return status


async def remove(ctx: Context, name: str) -> Machine:
    """Forgets it and everyone's tokens for it. The machine itself is not told."""
    require_person(ctx, _DEED)
    row = _find(ctx, name)
    machine, name = _view(ctx, row), row["name"]
    with ctx.db.transaction():
        for user in stored.token_holders(ctx.db, name):
            ctx.of(user).vault.remove("own_machine", name)
        _shared(ctx).remove("machine", name)
        stored.remove(ctx.db, name)
    if link := _links.pop((name, row["url"], row["ca"]), None):
        await link.aclose()
    return machine


async def set_token(ctx: Context, name: str, token: str, shared: bool) -> MachineStatus:
    """Stored only if the machine takes it: holding a token is what lets a Member through."""
    require_person(ctx, _DEED)
    if shared:
        require(ctx, "change", MACHINE)
    token = machines.token_of(token)
    if not (row := stored.get(ctx.db, name.lower())):
        raise _missing(name)
    status = await _status(ctx, _view(ctx, row), await _link(row), token)
    if status["state"] not in ("ok", "degraded"):
        raise Refused(f"{_cause(status)} The token is not stored.") if _reaches(ctx, row["name"]) else _missing(name)
    with ctx.db.transaction():
        if stored.get(ctx.db, row["name"]) != row:
            raise _missing(name)
        if shared:
            _shared(ctx).put("machine", row["name"], token, ctx.stamp())
        else:
            ctx.vault.put("own_machine", row["name"], token, ctx.stamp())
    return {**status, "token": _view(ctx, row)["token"]}


def forget_token(ctx: Context, name: str) -> Machine:
    require_person(ctx, _DEED)
    row = _find(ctx, name)
    with ctx.db.transaction():
        ctx.vault.remove("own_machine", row["name"])
    return _view(ctx, row)


async def status(ctx: Context, name: str) -> MachineStatus:
    row = _find(ctx, name)
    machine, link = _view(ctx, row), await _link(row)
    try:
        return await _status(ctx, machine, link, _token(ctx, row["name"]))
    except Trouble as failure:
        return _failed(machine, failure)


async def statuses(ctx: Context) -> list[MachineStatus]:
    """Asks all of them at once."""
    return await asyncio.gather(*(status(ctx, machine["name"]) for machine in listed(ctx)))


async def forward(ctx: Context, name: str, asked: Asked) -> "Answer":
    row = _find(ctx, name)
    target = machines.path_to_forward(asked.path) + (f"?{asked.query}" if asked.query else "")
    token, link = _token(ctx, row["name"]), await _link(row)

    def is_wanted() -> bool:
        if ctx.bells.closing or (asked.method == "GET" and asked.has_left()):  # a write's outcome is still audited
            return False
        return stored.get(ctx.db, row["name"]) == row and _reaches(ctx.of(ctx.actor.user), row["name"])

    call = _call(ctx, token, asked.method, target, asked.headers)
    return await link.send(replace(call, body=asked.body, waits=asked.waits, is_wanted=is_wanted))


def _call(ctx: Context, token: str, method: str, path: str, headers: Mapping[str, str] = {}) -> "Call":
    from rota.service.machine_link import Call

    return Call(token, method, path, {**headers, **({"Rota-Agent": "1"} if ctx.actor.is_agent else {})})


async def _status(ctx: Context, machine: Machine, link: "Link", token: str) -> MachineStatus:
    async def get(path: str) -> Any:
        body = (await link.send(_call(ctx, token, "GET", path))).body
        if isinstance(body, bytes):
            return orjson.loads(body)
        await anext(body, None)  # a generator that never began would leave its connection open
        await body.aclose()
        raise TypeError("a stream")

    name = machine["name"]
    try:
        async with asyncio.timeout(_STATUS_SECONDS):
            with machines.reading(name):
                health = await get("health")
                stats = None if health["problems"] else await get("stats?period=today")
                return {**machine, **machines.standing(health, stats)}
    except Trouble as error:
        failure = error
    except TimeoutError:
        failure = Trouble("slow", f"The machine {name} is slow: it does not answer in time.")
    except RotaError as error:
        failure = Trouble("rejected", f"The machine {name} refuses: {error.message[: limits.ERROR_CHARS]}")
    return _failed(machine, failure)


def _failed(machine: Machine, failure: Trouble) -> MachineStatus:
    return {
        **machine,
        "state": failure.state,
        "problem": failure.message,
        "version": None,
        "capabilities": [],
        "figures": None,
    }


def _cause(status: MachineStatus) -> str:
    """Without the advice to store another token, which is what the caller is doing."""
    return (status["problem"] or "").partition(" `rota machine token")[0]


def _shared(ctx: Context) -> Vault:
    return ctx.of(users.FIRST).vault


def _reaches(ctx: Context, name: str) -> bool:
    return allows(ctx.actor, "use", MACHINE) or name in ctx.vault.entries("own_machine")


def _find(ctx: Context, name: str) -> Row:
    if not (row := stored.get(ctx.db, name.lower())) or not _reaches(ctx, row["name"]):
        raise _missing(name)
    return row


def _missing(name: str) -> NotFound:
    return NotFound(
        f"There is no machine {name[: limits.NAME_CHARS]!r} that you have a token for. `rota machine list` shows yours."
    )


def _token(ctx: Context, name: str) -> str:
    entry = ctx.vault.entries("own_machine").get(name) or _shared(ctx).entries("machine")[name]
    if entry.value is None:
        what = f"The token for {name} cannot be opened with this home's secret.key."
        raise Trouble("rejected", f"{what} `rota machine token {name}` stores another.")
    return entry.value


def _view(ctx: Context, row: Row) -> Machine:
    own = row["name"] in ctx.vault.entries("own_machine")
    return {"name": row["name"], "url": row["url"], "private_ca": bool(row["ca"]), "token": "own" if own else "shared"}


def _require_room(ctx: Context, name: str) -> None:
    if stored.get(ctx.db, name):
        raise Conflict(f"A machine {name!r} is registered already. `rota machine rm {name}` removes it.")
    if len(stored.listed(ctx.db)) >= limits.MACHINES:
        raise Refused(f"The limit is {limits.MACHINES} machines.")


async def _new_link(name: str, url: str, ca: str | None) -> "Link":
    def make() -> "Link":
        from rota.service.machine_link import Link

        return Link(name, url, ca)

    return await asyncio.to_thread(make)  # loading httpx and the system's certificates would hold up the loop


async def _link(row: Row) -> "Link":
    """The address is part of the key: a token must never go to where its name used to lead."""
    key = (row["name"], row["url"], row["ca"])
    if key not in _links:
        _links.setdefault(key, await _new_link(*key))
    return _links[key]
