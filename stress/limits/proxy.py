"""Limits of a sandbox's proxy, which these run by itself, in front of a server of their own."""

import asyncio
import contextlib
import io
import socket
import time
from datetime import timedelta

from rota.runners.sandbox.proxy import Proxy
from stress.limits.trials import Subject, trial


def _statuses(heads: list[str], backlog: int = 1024) -> list[int]:
    """All stay open. PORT is that of a server which is allowed, and accepts nothing."""

    async def ask(port: int) -> list[int]:
        proxy, statuses = Proxy(f'["127.0.0.1:{port}"]', None, None), []
        asyncio.get_running_loop().set_exception_handler(lambda *_: None)  # connections are cut off at the end
        door = await asyncio.start_server(proxy.serve, "127.0.0.1", 0)
        with contextlib.ExitStack() as stack:
            for head in heads:
                reader, writer = await asyncio.open_connection(*door.sockets[0].getsockname())
                stack.callback(writer.close)
                writer.write(head.replace("PORT", f"{port:05}").encode())
                statuses.append(int((await reader.readline()).split()[1]))
        return statuses

    with socket.create_server(("127.0.0.1", 0), backlog=backlog) as server:
        return asyncio.run(ask(server.getsockname()[1]))


_CONNECT = "CONNECT 127.0.0.1:PORT HTTP/1.1\r\n\r\n"


@trial("SANDBOX_CONNECTIONS")
def _(rota: Subject, limit: int) -> None:
    assert _statuses([_CONNECT] * (limit + 1)) == [200] * limit + [503]


@trial("PROXY_HEAD_BYTES")
def _(rota: Subject, limit: int) -> None:
    start = _CONNECT.removesuffix("\r\n") + "Padding: "
    heads = [start.ljust(size - 5, "q") + "\r\n\r\n" for size in (limit, limit + 1, limit * 4)]
    assert _statuses(heads) == [200, 431, 431]


@trial("PROXY_PATIENCE")
def _(rota: Subject, limit: timedelta) -> None:
    began = time.monotonic()
    assert _statuses([_CONNECT] * 2, backlog=0) == [200, 502]
    assert 0 <= time.monotonic() - began - limit.total_seconds() < 5


@trial("PROXY_NOTES")
def _(rota: Subject, limit: int) -> None:
    heads = [_CONNECT.replace("0.1", f"1.{number}") for number in range(limit + 1)]
    with contextlib.redirect_stdout(io.StringIO()) as told:
        assert set(_statuses(heads)) == {403}
    assert len(told.getvalue().splitlines()) == limit
