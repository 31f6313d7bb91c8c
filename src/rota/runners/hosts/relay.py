"""Runs one program in a container, under a keeper: ending an `exec` client would leave it alive.

In: `s` the order, `i` input, `c` its end, `e` end everything. The end of the stream ends everything too.
Out: `h` ready, `1` and `2` output, `n` could not start, `m` killed for memory, `x` exit code,
`g` whether all are gone.
Both ways: `t` the tunnels to its proxy.
"""

import asyncio
import contextlib
import json
import os
import re
import shutil
import signal
import socket
import sys
from functools import partial
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.append(str(Path(__file__).parents[3]))

from rota.runners.process import Keepers, Process  # noqa: E402
from rota.runners.sandbox.frames import frame, read_frame  # noqa: E402
from rota.runners.sandbox.tunnels import Tunnels  # noqa: E402

_ORPHAN_GRACE = 1.0
_KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)  # itself, and as a shell passes it on


def send(kind: bytes, content: bytes = b"") -> None:
    with contextlib.suppress(OSError):
        sys.stdout.buffer.write(frame(kind, content))
        sys.stdout.buffer.flush()


def kills_for_memory() -> int:
    """In this container so far, by either version of cgroups."""
    for name in ("memory.events", "memory/memory.oom_control"):
        with contextlib.suppress(OSError):
            if found := re.search(r"oom_kill (\d+)", Path("/sys/fs/cgroup", name).read_text()):
                return int(found[1])
    return 0


async def obey(orders: asyncio.StreamReader, process: Process, from_proxy: asyncio.StreamReader) -> None:
    grace = _ORPHAN_GRACE
    with contextlib.suppress(EOFError):
        while (order := await read_frame(orders))[0] != b"e":
            if order[0] == b"t":
                from_proxy.feed_data(order[1])
            else:
                process.write(order[1]) if order[0] == b"i" else process.feed(b"")
        grace = float(order[1])
    await process.end(grace)


async def main() -> None:
    orders = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(orders), sys.stdin)
    keepers = Keepers(Path(os.devnull))
    keepers.warm()
    send(b"h")
    order = json.loads((await read_frame(orders))[1])
    name, *arguments = order["argv"]
    env = {"PATH": f"{os.environ.get('PATH', os.defpath)}:{order['env']['HOME']}/.local/bin", **order["env"]}
    tunnels, from_proxy = Tunnels(partial(send, b"t")), asyncio.StreamReader()
    listening = asyncio.create_task(tunnels.listen(from_proxy))
    if order["proxy_variables"]:  # on a port of its own, as the container's other steps have theirs
        door = await asyncio.start_server(tunnels.carry, "127.0.0.1", 0, backlog=socket.SOMAXCONN)
        env |= dict.fromkeys(order["proxy_variables"], f"http://127.0.0.1:{door.sockets[0].getsockname()[1]}")
    argv = [shutil.which(name) or f"/{name}", *arguments]
    kills = kills_for_memory()
    process = keepers.start(
        argv, env, Path(order["cwd"]), lambda data: send(b"1", data), lambda data: send(b"2", data), talk=order["talk"]
    )
    obeying = asyncio.create_task(obey(orders, process, from_proxy))
    if (code := await process.exited) is not None:
        if code in _KILLED and kills_for_memory() > kills:
            send(b"m")
        send(b"x", b"%d" % code)
    elif process.error:
        send(b"n", b"%d" % (process.error.errno or 0))
    send(b"g", b"%d" % await process.gone)
    obeying.cancel()
    listening.cancel()
    keepers.close()


if __name__ == "__main__":
    asyncio.run(main())
