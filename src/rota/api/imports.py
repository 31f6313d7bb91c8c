"""Routes for importing from other systems."""

from fastapi import Request
from pydantic import Field

from rota.api.routing import USERS, FullPath, Routes, context_of, read_body
from rota.core import values
from rota.core.import_report import ImportReport, System

route = Routes()


class NewImport(values.Keys):
    system: System
    path: FullPath = Field(description="The file, or its folder, on the daemon's machine.")
    history: FullPath | None = Field(None, description="pi-schedule's runs.jsonl, if it is not in its usual place.")
    workspace: FullPath | None = Field(None, description="The folder for every job. Default: each job's own.")
    near: FullPath | None = Field(None, description="The folder for jobs that have none of their own.")
    timezone: values.Zone | None = Field(None, description="For schedules that name none. Default: this machine's.")
    dry_run: bool = False


@route("POST", "/imports", USERS, takes=NewImport)
async def import_jobs(request: Request) -> ImportReport:
    """Jobs arrive disabled. The source is never changed, and what came before does not come again."""
    from rota.service import importing

    return await importing.bring_over(context_of(request), importing.Order(**vars(await read_body(request, NewImport))))
