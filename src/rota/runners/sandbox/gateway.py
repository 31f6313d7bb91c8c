"""A sandbox's way to the network: a port on its own loopback, which `proxy.py` serves from outside.

Each program has its own proxy, started at its first connection. So a refusal reaches the right log, and no sandbox can
use up the daemon's time, threads or descriptors.
"""

import asyncio
import json
import socket
import sys
from collections.abc import Mapping
from pathlib import Path

from rota.core.sandbox import Sandbox
from rota.runners.place import Running
from rota.runners.process import Keepers, Process, Sink

SSH_CONFIG = (str(Path(__file__).with_name("ssh_config")), "/etc/ssh/ssh_config")  # outside, and inside
PROXY_VARIABLES = [case(f"{kind}_proxy") for kind in ("http", "https", "ftp", "all") for case in (str.lower, str.upper)]
ADDRESS_VARIABLES = [*PROXY_VARIABLES, "ROTA_PROXY"]
_CONNECT = Path(__file__).parents[1] / "hosts/connect.sh"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Gateway:
    def __init__(self, keepers: Keepers, sandbox: Sandbox, passed: Mapping[str, str]) -> None:
        """`passed` is what `sandbox_env` names. A proxy among that is the next one on the way, and stays outside."""
        onward = passed.get("https_proxy") or passed.get("HTTPS_PROXY")
        self._keepers = keepers
        self._order = {"allowed": json.dumps(sandbox.allowed), "search": sandbox.search, "onward": onward}
        # A step's own servers are reached directly. A name that an admin has opened means the machine's.
        opened = {host.strip("[]") for entry in sandbox.allowed for host in (entry, entry.rpartition(":")[0])}
        own = ",".join(name for name in _LOOPBACK if name not in opened)
        self.env = {"no_proxy": own, "NO_PROXY": own, "NODE_USE_ENV_PROXY": "1", "ROTA_CONNECT": str(_CONNECT)}

    def serve(self, door: socket.socket, program: Running, notes: Sink) -> None:
        """Takes `door` over until the program is gone. It listens inside, or carries the tunnels of a container."""
        loop = asyncio.get_running_loop()
        proxy: Process | None = None

        def start() -> None:
            nonlocal proxy
            loop.remove_reader(door.fileno())
            argv = [sys.executable, "-I", "-m", "rota.runners.sandbox.proxy"]
            with door:
                proxy = self._keepers.start(argv, {}, Path("/"), notes, notes, talk=True, fds=[door.fileno()])
            proxy.write(json.dumps(self._order).encode() + b"\n")

        def stop(_: object) -> None:
            if proxy:
                proxy.abandon()
            elif door.fileno() >= 0:
                loop.remove_reader(door.fileno())
                door.close()

        loop.add_reader(door.fileno(), start)
        program.gone.add_done_callback(stop)
