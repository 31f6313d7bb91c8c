"""The life of this daemon's containers: one for each user, workspace and network setting.

A name ends in a digest of all that is fixed at creation. So one that is out of date is never started again, its
successor can start beside it, and it is removed when its last step has ended. Homes are mounts, and outlive them all.
"""

import asyncio
import contextlib
import hashlib
import logging
import os
import shutil
import sys
from collections import Counter, defaultdict
from pathlib import Path

from rota.core.sandbox import Sandbox
from rota.home import Home
from rota.runners.job import StepFailure
from rota.runners.sandbox.engine import Engine
from rota.runners.sandbox.gateway import PROXY_VARIABLES, SSH_CONFIG
from rota.runners.sandbox.layout import Layout, unavailable, within
from rota.settings import Settings

log = logging.getLogger(__name__)
_IDLE_SECONDS = 600
_FLAGS = ("--init", "--pull=never", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--hostname=sandbox")


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _identity(file: str | int) -> tuple[int, int]:
    status = os.stat(file)
    return status.st_dev, status.st_ino


def _bind(source: str, target: str, mode: str) -> str:
    return f"--mount=type=bind,source={source},target={target}" + ("" if mode == "write" else ",readonly")


def _family(name: str) -> str:
    return name.rpartition("-")[0]


class Containers:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._settings, self._blanks = settings, home.root / "blanks"
        self._label = f"rota.home={_digest(str(home.keepers_lock))}"  # a worker may share a home, but not this lock
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # by family
        self._newest: dict[str, str] = {}
        self._running: set[str] = set()
        self._suspect: set[str] = set()  # to be stopped as soon as no step is inside
        self._steps: Counter[str] = Counter()
        self._idling: dict[str, asyncio.Task[None]] = {}

    async def take(self, engine: Engine, sandbox: Sandbox, layout: Layout, image: str) -> str:
        """The name of a running container. It is held until `give_back`."""
        family = (
            f"rota-{_digest(self._label, sandbox.quarters, sandbox.workspace, sandbox.network, sandbox.host_network)}"
        )
        with layout.writable() as opened:
            held = {path: _identity(fd) for path, fd in opened.items()}
            mounts = [(path, mode) for path, mode in layout if os.path.exists(path)]
            options = self._options(engine, sandbox)
            stamps = [(path, mode, held.get(path) or _identity(path)) for path, mode in mounts]
            name = f"{family}-{_digest(image, options, stamps)}"
            async with self._locks[family]:
                self._newest[family] = name
                if name not in self._running:
                    known = await self._names(engine, "--all")
                    for old in known:
                        if _family(old) == family and old != name and not self._steps[old]:
                            await self._remove(engine, old)
                    if name not in known:
                        bound = [self._mount(name, path, mode, layout) for path, mode in mounts]
                        await engine("create", f"--name={name}", *options, *bound, image, "infinity")
                    await engine("start", name)
                    await self._check_mounts(engine, name, held)
                    self._running.add(name)
                self._steps[name] += 1
                if idling := self._idling.pop(name, None):
                    idling.cancel()
        return name

    async def give_back(self, engine: Engine, name: str, force: bool) -> bool:
        """True if the container was stopped, with all in it. `force` asks for that, but not under another step."""
        async with self._locks[_family(name)]:
            self._steps[name] -= 1
            if force:
                self._suspect.add(name)
            if self._steps[name]:
                return False
            if name in self._suspect or self._newest[_family(name)] != name:
                return await self._stop(engine, name)
            self._idling[name] = asyncio.create_task(self._stop_when_idle(engine, name))
            return False

    async def stop_all(self, engine: Engine) -> None:
        """When the daemon leaves, and when it starts, in case the last one could not."""
        for idling in self._idling.values():
            idling.cancel()
        try:
            if names := await self._names(engine):
                await engine("stop", "-t", "0", *names)
        except StepFailure as failure:
            log.warning("Containers may still be running. %s", failure)
        self._running.clear()

    def _options(self, engine: Engine, sandbox: Sandbox) -> list[str]:
        memory = self._settings.sandbox_memory
        return [
            *_FLAGS,
            # Docker's client would fill these from its own settings, with any password in them.
            *(f"--env={name}=" for name in PROXY_VARIABLES),
            f"--label={self._label}",
            f"--label=rota.user={sandbox.user}",
            f"--user={os.getuid()}:{os.getgid()}",
            *(["--userns=keep-id"] if engine.name == "podman" and os.getuid() else []),
            "--security-opt=label=disable",  # SELinux would refuse the mounts, and relabelling would change them
            f"--network={'host' if sandbox.host_network else 'none'}",
            *([_bind(*SSH_CONFIG, "read")] if sandbox.proxied else []),
            f"--memory={memory}",
            f"--memory-swap={memory}",
            f"--pids-limit={self._settings.sandbox_processes}",
            "--entrypoint=sleep",
        ]

    def _mount(self, name: str, path: str, mode: str, layout: Layout) -> str:
        if set(path) & set(',"') or not path.isprintable():
            raise unavailable(f"a container cannot mount {path!r}, which has a comma, a quote or a control character.")
        return _bind(str(self._blank(name, path, layout)) if mode == "hidden" else path, path, mode)

    def _blank(self, name: str, path: str, layout: Layout) -> Path:
        """What covers a hidden path: empty, but for the places of the mounts inside it."""
        blank = self._blanks / name / _digest(path)
        for inner in (inner for inner, _ in layout if within(inner, path)):
            place = blank / os.path.relpath(inner, path)
            place.parent.mkdir(parents=True, exist_ok=True)
            place.mkdir(exist_ok=True) if os.path.isdir(inner) else place.touch()
        return blank

    async def _check_mounts(self, engine: Engine, name: str, held: dict[str, tuple[int, int]]) -> None:
        """The engine takes paths, and a link could have been put in the place of one since it was opened."""
        if sys.platform == "linux":  # elsewhere the container is in a virtual machine
            pid = await engine("inspect", "--format={{.State.Pid}}", name)
            with contextlib.suppress(OSError):
                if all(_identity(f"/proc/{pid}/root{path}") == identity for path, identity in held.items()):
                    return
            await self._remove(engine, name)
            raise unavailable("the container ended at once, or does not hold the folders that it was given.")

    async def _names(self, engine: Engine, *flags: str) -> list[str]:
        return (await engine("ps", *flags, f"--filter=label={self._label}", "--format={{.Names}}")).split()

    async def _stop_when_idle(self, engine: Engine, name: str) -> None:
        await asyncio.sleep(_IDLE_SECONDS)
        async with self._locks[_family(name)]:
            await self._stop(engine, name)

    async def _stop(self, engine: Engine, name: str) -> bool:
        self._running.discard(name)
        try:
            await engine("stop", "-t", "0", name)
            if self._newest[_family(name)] != name:
                await self._remove(engine, name)
        except StepFailure as failure:
            log.warning("The container %s could not be stopped. %s", name, failure)
            return False
        self._suspect.discard(name)
        return True

    async def _remove(self, engine: Engine, name: str) -> None:
        self._running.discard(name)
        await engine("stop", "-t", "0", name)
        await engine("rm", name)
        shutil.rmtree(self._blanks / name, ignore_errors=True)
