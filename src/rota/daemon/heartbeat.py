"""Tells an outside monitor that the daemon is alive and able to work."""

import asyncio
from collections.abc import Callable

from rota.core.times import parse_duration
from rota.daemon.loop import Loop
from rota.service.context import Context

_HEARTBEAT_PATIENCE = 10


class Heartbeat:
    def __init__(self, ctx: Context, problems: Callable[[], list[str]]) -> None:
        self._settings, self._problems = ctx.settings, problems
        self.loop = Loop("heartbeat", self._turn)
        self.warning: str | None = None

    async def _turn(self) -> float | None:
        if not self._settings.heartbeat_url:
            return None
        if not self._problems():  # a daemon that is alive and cannot work must look dead
            await asyncio.to_thread(self._beat, self._settings.heartbeat_url)
        return parse_duration(self._settings.heartbeat_every).total_seconds()

    def _beat(self, url: str) -> None:
        import http.client
        import urllib.request

        try:
            urllib.request.urlopen(url, timeout=_HEARTBEAT_PATIENCE).close()
            self.warning = None
        except (OSError, ValueError, http.client.HTTPException) as error:
            # The other errors quote the URL, and it is a key.
            cause = error if isinstance(error, OSError) else "it is not a usable URL"
            self.warning = f"The heartbeat URL could not be fetched: {cause}"
