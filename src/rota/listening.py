"""The sockets that Rota listens on, and the HTTP server behind them."""

import contextlib
import os
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from starlette.types import ASGIApp

from rota.api.unused import hidden
from rota.core.errors import Refused
from rota.home import Home

if TYPE_CHECKING:
    import uvicorn

_LONGEST_SOCKET_PATH = 100


def tcp_socket(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise Refused(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another with --port, or 0 for any."
        ) from None


@contextlib.contextmanager
def unix_socket(home: Home) -> Iterator[socket.socket]:
    with contextlib.ExitStack() as stack:
        path = home.socket
        if len(bytes(path)) > _LONGEST_SOCKET_PATH:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rota-", dir="/tmp"))) / "daemon.sock"
        path.unlink(missing_ok=True)
        stack.callback(path.unlink, missing_ok=True)
        listener = stack.enter_context(socket.create_server(str(path), family=socket.AF_UNIX))
        path.chmod(0o600)
        yield listener


def url_of(tcp: socket.socket) -> str:
    return f"http://127.0.0.1:{tcp.getsockname()[1]}"


def http_server(app: ASGIApp) -> "uvicorn.Server":
    """To be started by hand, because `Server.serve` wakes ten times a second for as long as it runs."""
    with hidden("watchfiles"):  # it would load that for its reloader, which is not used here
        import uvicorn

    config = uvicorn.Config(
        app,
        interface="asgi3",
        http="httptools",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    return server
