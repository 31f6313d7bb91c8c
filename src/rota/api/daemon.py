"""Routes for the daemon itself and its machine."""

from fastapi import Request
from fastapi.responses import PlainTextResponse
from pydantic import Field

from rota.api.routing import ADMINS, SUPER_ADMINS, USERS, Routes, context_of, engine_of, read_body, read_json
from rota.core import values
from rota.core.daemon_views import Backup, Health, MachineSettings, Model, SandboxCheck
from rota.core.times import parse_duration
from rota.core.views import Count, Page
from rota.service import machine_settings, metrics, sandboxing, upkeep
from rota.settings import ToolSettings

route = Routes()


class NewBackup(values.Keys):
    path: values.FilePath | None = Field(None, description="A file or folder. Default: `backups` in the home.")
    with_key: bool = Field(False, description="Put the key to the secrets in it too.")


class Prune(values.Keys):
    older_than: values.Duration
    dry_run: bool = False


@route("GET", "/health", USERS)
async def show_health(request: Request) -> Health:
    """`status` is `degraded` when the store or one of the loops is failing."""
    return engine_of(request).health(context_of(request))


@route("GET", "/metrics", USERS)
async def show_metrics(request: Request) -> PlainTextResponse:
    """For Prometheus. Also served at /metrics."""
    text = await metrics.exposition(context_of(request), healthy=not engine_of(request).problems())
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")


@route("POST", "/shutdown", ADMINS, 202)
async def shut_down(request: Request) -> Health:
    """Stops the runs under way, and then the daemon."""
    engine_of(request).asked_to_stop.set()
    return engine_of(request).health(context_of(request))


@route("GET", "/models", USERS)
async def list_models(request: Request) -> Page[Model]:
    """Prices are US dollars a million tokens, and null if Pi knows none."""
    return {"items": await context_of(request).local.catalogue.models(), "next": None}


@route("GET", "/settings", ADMINS)
async def show_settings(request: Request) -> MachineSettings:
    ctx = context_of(request)
    return machine_settings.current(ctx, await ctx.local.login.get())


@route("PATCH", "/settings", ADMINS, takes=ToolSettings)
async def change_settings(request: Request) -> MachineSettings:
    """A null goes back to the default. The other settings are in config.toml."""
    return await machine_settings.change(context_of(request), await read_json(request))


@route("POST", "/store/backup", SUPER_ADMINS, 201, takes=NewBackup)
async def back_up(request: Request) -> Backup:
    """The whole home but its key, as one `.tar.gz` on the daemon's disk. A name in `.db` gets the store alone."""
    from rota.service import backups

    body = await read_body(request, NewBackup)
    return await backups.back_up(context_of(request), body.path, body.with_key)


@route("POST", "/store/check", ADMINS)
async def check_store(request: Request) -> Health:
    """Reads the whole store, and fails if it is damaged."""
    await upkeep.check(context_of(request))
    return engine_of(request).health(context_of(request))


@route("POST", "/sandbox/check", ADMINS)
async def check_sandbox(request: Request) -> SandboxCheck:
    """Starts a sandbox, and tries the programs that Rota needs in it."""
    return await sandboxing.check(context_of(request))


@route("POST", "/store/prune", SUPER_ADMINS, takes=Prune)
async def prune(request: Request) -> Count:
    body = await read_body(request, Prune)
    return await upkeep.prune(context_of(request), parse_duration(body.older_than), body.dry_run)
