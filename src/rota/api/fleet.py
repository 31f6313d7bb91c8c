"""Routes for the fleet: its list of workers, and all that a worker's token can call."""

from typing import Annotated

from fastapi import Header, Request, Response

from rota import __version__
from rota.api.routing import ADMINS, Routes, Rule, context_of, engine_of
from rota.core import limits
from rota.core.errors import Forbidden
from rota.core.fleet_views import FleetName, Workers
from rota.core.policy import MACHINE
from rota.fleet.assignment import Assignment
from rota.fleet.messages import HOLDER, Message, Offer, Report
from rota.request_body import read_content

route = Routes()
WORKERS = Rule("workers", ("use", MACHINE), admits_workers=True)
Holder = Annotated[
    str,
    Header(alias=HOLDER, min_length=16, max_length=100, description="A random value, the same for all of one step."),
]


def _answer(message: Message) -> Response:
    return Response(message.encode(), media_type="application/json")


def _assignment(request: Request, id: str) -> Assignment:
    if context_of(request).actor.is_agent:
        raise Forbidden("An agent cannot act as a worker.")
    return engine_of(request).fleet.find(context_of(request), id)


@route("GET", "/workers", ADMINS)
async def list_workers(request: Request) -> Workers:
    """As Temporal knows them, and the labels that steps are waiting for."""
    return await engine_of(request).fleet.workers()


@route("GET", "/work", WORKERS)
async def show_fleet(request: Request) -> FleetName:
    """For a worker: which of Temporal's queues are this daemon's."""
    return {"fleet": engine_of(request).fleet.name, "version": __version__}


@route("POST", "/work/{id}", WORKERS)
async def take_step(request: Request, id: str, holder: Holder) -> Response:
    """For the worker that Temporal gave this id: the job. No other holder gets it afterwards."""
    offer = Offer.decode(await read_content(request))
    return _answer(await _assignment(request, id).hand_over(offer, holder, context_of(request).actor.user))


@route("GET", "/work/{id}/items/{digest}", WORKERS)
async def fetch_item(request: Request, id: str, digest: str, holder: Holder) -> Response:
    """For a step's holder: the files of a library item that it uses."""
    (assignment := _assignment(request, id)).require_holder(holder)
    return _answer(await assignment.files(digest))


@route("POST", "/work/{id}/reports", WORKERS)
async def report_on_step(request: Request, id: str, holder: Holder) -> Response:
    """From a step's holder: its log, transcript and spending, and at last its result."""
    _assignment(request, id).require_holder(holder)
    report = Report.decode(await read_content(request, limits.WORKER_REPORT_BYTES))
    return _answer(_assignment(request, id).hear(report))  # it may have ended while the body came in
