"""The container back end: each program is an `exec` in a container that stays."""

import asyncio
import contextlib
import socket
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from rota.core.sandbox import Sandbox
from rota.runners.job import StepFailure
from rota.runners.place import Program, Running
from rota.runners.process import Sink
from rota.runners.sandbox.containers import Containers
from rota.runners.sandbox.engine import PATIENCE, Engine
from rota.runners.sandbox.frames import read_frame
from rota.runners.sandbox.gateway import ADDRESS_VARIABLES, Gateway
from rota.runners.sandbox.layout import Layout, unavailable
from rota.runners.sandbox.relayed import Relayed

_RELAY = Path(__file__).parents[1] / "hosts/relay.py"
CONTAINERFILE = Path(__file__).with_name("Containerfile")


async def image_id(engine: Engine, image: str) -> str:
    try:
        return await engine("image", "inspect", "--format={{.Id}}", image)
    except StepFailure as failure:
        build = f"{engine.name} build -t {image} -f {CONTAINERFILE} {CONTAINERFILE.parent}"
        raise StepFailure(failure.reason, f"{failure}\nThis builds the image: {build}") from None


class Container:
    def __init__(
        self,
        engine: Engine,
        pool: Containers,
        sandbox: Sandbox,
        layout: Layout,
        image: str,
        env: Mapping[str, str],
        gateway: Gateway | None,
    ) -> None:
        self._engine, self._pool, self._sandbox, self._gateway = engine, pool, sandbox, gateway
        self.layout, self.env, self.system = layout, env, image

    def program(self, name: Program) -> str:
        return name  # the image's own

    async def start(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        stdout: Sink,
        stderr: Sink,
        *,
        talk: bool = False,
        notes: Sink | None = None,
    ) -> Running:
        try:
            name, client = await self._enter()
        except StepFailure:  # someone may have stopped or removed the container; no order was sent yet
            name, client = await self._enter()
        # Through the relay's input, so that no secret is in a command line or in the engine's records.
        order: dict[str, object] = {"argv": list(argv), "env": {**self.env, **env}, "cwd": str(cwd), "talk": talk}
        order["proxy_variables"] = ADDRESS_VARIABLES if self._gateway else []
        line, door = socket.socketpair() if self._gateway else (None, None)
        leave = partial(self._pool.give_back, self._engine, name)
        program = Relayed(client, order, {b"1": stdout, b"2": stderr}, leave, line)
        if self._gateway and door:
            self._gateway.serve(door, program, notes or stderr)
        return program

    async def _enter(self) -> tuple[str, asyncio.subprocess.Process]:
        name, client = await self._pool.take(self._engine, self._sandbox, self.layout, self.system), None
        try:
            client = await self._engine.spawn("exec", "-i", name, "python3", "-I", "-S", str(_RELAY), talk=True)
            assert client.stdout and client.stderr
            said = b"it gave no answer"
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE):
                    with contextlib.suppress(EOFError, ValueError):
                        await read_frame(client.stdout)
                        return name, client
                    said = await client.stderr.read() or said
            raise unavailable(f"the image must have Python 3.11 or later: {said.decode(errors='replace').strip()}")
        except BaseException:
            if client and client.returncode is None:
                client.kill()
            await self._pool.give_back(self._engine, name, force=True)
            raise
