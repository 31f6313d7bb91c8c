"""A worker's line to the daemon's API."""

import asyncio
import logging
import ssl

import httpx

from rota.core.errors import Forbidden, RotaError, Unauthorized, Unavailable, Unreachable, error_in
from rota.fleet.messages import HOLDER, Message

log = logging.getLogger(__name__)
_AGAIN_SECONDS = 0.5


class Line:
    def __init__(self, url: str, token: str) -> None:
        self._url, self._is_down = url, False
        self.shut_out: asyncio.Future[RotaError] = asyncio.get_running_loop().create_future()  # the token is no good
        self._http = httpx.AsyncClient(
            base_url=f"{url.rstrip('/')}/api/v1/",
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=httpx.Timeout(30, connect=5),
            limits=httpx.Limits(max_connections=None, keepalive_expiry=3),  # the daemon closes an idle one at 5 s
            verify=ssl.create_default_context(),
            trust_env=False,  # secrets must not go through a proxy that was set for something else
        )

    async def ask(self, path: str, holder: str = "", message: Message | None = None) -> bytes:
        """Asks until the daemon is there to answer. Every request of a worker's is safe to repeat."""
        content = message.encode() if message else None
        while True:
            try:
                answer = await self._once(path, holder, content)
            except Unavailable as error:
                if not self._is_down:
                    log.warning("%s The worker goes on, and keeps trying.", error.message)
                self._is_down = True
                await asyncio.sleep(_AGAIN_SECONDS)
                continue
            if self._is_down:
                log.info("The daemon answers again.")
            self._is_down = False
            return answer

    async def _once(self, path: str, holder: str, content: bytes | None) -> bytes:
        try:
            response = await self._http.request(
                "POST" if content else "GET", path, content=content, headers={HOLDER: holder}
            )
        except httpx.RequestError as error:
            raise Unreachable(f"No daemon answers at {self._url} ({str(error) or type(error).__name__}).") from None
        if response.is_success:
            return response.content
        # Any other answer may be that of a proxy in front of a daemon that is away.
        stranger = Unreachable(f"{self._url} answered {response.status_code}, and not as a Rota daemon does.")
        failure = error_in(response.content) or stranger
        if isinstance(failure, Unauthorized | Forbidden) and not self.shut_out.done():
            self.shut_out.set_result(failure)
        raise failure

    async def close(self) -> None:
        await self._http.aclose()
