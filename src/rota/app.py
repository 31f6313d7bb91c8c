"""Wires the parts together into the daemon, and runs it."""

import asyncio
import contextlib
import fcntl
import gc
import json
import logging
import os
import secrets
import signal
import socket
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import uvloop
from starlette.types import Receive, Scope, Send

from rota.api.server import Api
from rota.client import Client
from rota.core.errors import Refused
from rota.core.times import iso
from rota.daemon.engine import Engine
from rota.home import Home, open_private, write_private
from rota.library.scopes import Library
from rota.listening import http_server, tcp_socket, unix_socket, url_of
from rota.runners.local import LocalExecutor
from rota.service import machine_settings, reserve, resuming
from rota.service.context import Context
from rota.service.vault import Vaults
from rota.settings import Settings
from rota.store.database import Database
from rota.store.opening import open_store

if TYPE_CHECKING:
    from rota.service.restoring import Restored
    from rota.web.server import Dashboard

log = logging.getLogger("rota")

Clock = Callable[[], datetime]
_NOT_PAGES = ("/api/", "/metrics")
_YOUNG_OBJECTS = 5_000  # with the usual 700, the rows of any long list grow old, and bring on a full collection
_LOCK_PATIENCE = 0.5  # `rota down` holds the lock for an instant, to see that it is free


def wall_clock() -> datetime:
    return datetime.now(UTC)


def serve(
    home: Home,
    settings: Settings,
    port: int,
    ready: Callable[[str], None],
    now: Clock = wall_clock,
    label: str | None = None,
) -> None:
    """Runs until SIGTERM, SIGINT or `rota down`. `ready` gets the URL, and `label` is shown above every page."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    machine_settings.require_readable(settings.fetch_allow)
    home.create()
    os.environ["ROTA_HOME"] = str(home.root)
    os.chdir("/")  # do not pin the folder that it happened to start in
    with _owning(home), contextlib.ExitStack() as starting:
        if home.restoring.exists():
            raise Refused(f"A restore of {home.root} was cut short. Nothing is lost: run that `rota restore` again.")
        starting.enter_context(reserve.released(home))

        def started(url: str) -> None:
            ready(url)
            starting.close()

        with (
            contextlib.closing(open_store(home.store, ZoneInfo(settings.timezone))) as db,
            tcp_socket(port) as tcp,
            unix_socket(home) as unix,
        ):
            uvloop.run(_run(home, settings, db, now, tcp, unix, started, label))


async def _run(
    home: Home,
    settings: Settings,
    db: Database,
    now: Clock,
    tcp: socket.socket,
    unix: socket.socket,
    ready: Callable[[str], None],
    label: str | None,
) -> None:
    url, socket_path, token = url_of(tcp), unix.getsockname(), _token(home)
    engine = Engine(
        Context(home, settings, db, LocalExecutor(home, settings), now, url, Vaults(home, db), Library(home))
    )
    _stop_on_signals(engine.asked_to_stop)
    api, pages = Api(engine, token, socket_path), _Pages(Client(home), token, settings, label)

    async def api_or_pages(scope: Scope, receive: Receive, send: Send) -> None:
        await (api if scope["path"].startswith(_NOT_PAGES) else pages)(scope, receive, send)

    server = http_server(api_or_pages)
    resuming.resume(engine.ctx)
    await engine.start()
    await server.startup([tcp, unix])
    write_private(home.address, json.dumps({"url": url, "socket": socket_path, "pid": os.getpid()}).encode())
    gc.freeze()  # or each full collection walks every imported object, and holds up the loop for 20 ms
    gc.set_threshold(_YOUNG_OBJECTS)
    ready(url)
    try:
        await engine.asked_to_stop.wait()
        await engine.stop()
    finally:
        pages.close()
        await asyncio.gather(server.shutdown(), engine.ctx.local.close())
        home.address.unlink(missing_ok=True)


def restore(home: Home, backup: Path, key: Path | None, without_secrets: bool, keep_access: bool) -> "Restored":
    from rota.service import restoring

    home.create()
    with _owning(home):
        return restoring.restore(home, backup, iso(wall_clock()), restoring.Choices(key, without_secrets, keep_access))


def serve_pages(client: Client, token: str, settings: Settings, port: int, ready: Callable[[str], None]) -> None:
    """The dashboard alone, for the daemon that `client` reaches. Runs until SIGTERM or SIGINT."""

    async def run(tcp: socket.socket) -> None:
        _stop_on_signals(asked_to_stop := asyncio.Event())
        server = http_server(pages := _Pages(client, token, settings, None))
        await server.startup([tcp])
        ready(url_of(tcp))
        await asked_to_stop.wait()
        pages.close()
        await server.shutdown()

    with tcp_socket(port) as tcp:
        uvloop.run(run(tcp))


class _Pages:
    """The dashboard, imported at its first request: a daemon that nobody looks at starts sooner and stays smaller."""

    def __init__(self, client: Client, token: str, settings: Settings, label: str | None) -> None:
        self._client, self._token, self._settings, self._label = client, token, settings, label
        self._dashboard: Dashboard | None = None
        self._loading = asyncio.Lock()

    def _load(self) -> "Dashboard":
        from rota.web.server import Dashboard

        return Dashboard(self._client.transport.target, self._token, self._settings, self._label)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._loading:
            self._dashboard = self._dashboard or await asyncio.to_thread(self._load)
        await self._dashboard(scope, receive, send)

    def close(self) -> None:
        if self._dashboard:
            self._dashboard.close()


def _stop_on_signals(asked_to_stop: asyncio.Event) -> None:
    loop = asyncio.get_running_loop()

    def stop(number: signal.Signals) -> None:
        asked_to_stop.set()
        # The same signal again leaves at once; the keepers end what is left, and the next start marks it unknown.
        # Not for a second, because a launcher such as `uv run` passes on the Ctrl-C that we got too.
        loop.call_later(1, loop.add_signal_handler, number, os._exit, 1)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if number is not signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            loop.add_signal_handler(number, stop, number)


@contextlib.contextmanager
def _owning(home: Home) -> Iterator[None]:
    """The kernel drops the lock when its holder dies, so neither a stale file nor a reused pid can block a start."""
    with open(home.lock, "a", opener=open_private) as lock:
        give_up = time.monotonic() + _LOCK_PATIENCE
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > give_up:
                raise Refused(
                    f"A daemon is already running for {home.root}. `rota status` shows it, and `rota down` stops it."
                )
            time.sleep(0.02)
        home.address.unlink(missing_ok=True)
        yield


def _token(home: Home) -> str:
    if not home.token.exists() or not home.token.read_text().strip():
        write_private(home.token, secrets.token_urlsafe(32).encode())
    return home.token.read_text().strip()
