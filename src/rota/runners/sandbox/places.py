"""Gives the place for a sandbox, on the back end that the settings choose. Without one, nothing runs."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

from rota.core.sandbox import Sandbox
from rota.home import Home
from rota.runners.environment import LoginEnvironment
from rota.runners.job import StepFailure
from rota.runners.pi.agent_folder import AgentFolder
from rota.runners.place import Host, Place
from rota.runners.process import Keepers
from rota.runners.program import run_program
from rota.runners.runtime import Runtime
from rota.runners.sandbox.bubblewrap import Bubblewrap, system_folders
from rota.runners.sandbox.container import Container, image_id
from rota.runners.sandbox.containers import Containers
from rota.runners.sandbox.engine import Engine
from rota.runners.sandbox.gateway import PROXY_VARIABLES, Gateway
from rota.runners.sandbox.layout import Layout, lay_out, unavailable
from rota.settings import Settings

_PACKAGE = Path(__file__).parents[2]
_PATH = "/usr/local/bin:/usr/bin:/bin"
_TRIAL = 'for name; do "$name" --version >/dev/null || exit; done'


class Inside(Place, Protocol):
    layout: Layout
    system: str  # changes with the Python inside


class Places:
    def __init__(
        self, home: Home, settings: Settings, keepers: Keepers, login: LoginEnvironment, runtime: Callable[[], Runtime]
    ) -> None:
        self._home, self._settings, self._keepers, self._login, self._runtime = home, settings, keepers, login, runtime
        self._containers = Containers(home, settings) if settings.sandbox in ("podman", "docker") else None

    async def get(self, sandbox: Sandbox | None) -> Place:
        return await (self.inside(sandbox) if sandbox else self._host())

    async def _host(self) -> Host:
        return Host(self._keepers, await self._login.get(), self._runtime)

    async def inside(self, sandbox: Sandbox) -> Inside:
        settings, host = self._settings, await self._host()
        if settings.sandbox == "none":
            raise unavailable("the setting `sandbox` is none.")
        programs = [*self._own_programs, *([] if self._containers else system_folders(host))]
        private = [*AgentFolder.of(host.env).private_paths(), *map(os.path.realpath, self._login.own_profiles)]
        kept = map(os.path.realpath, (settings.cache_dir, *settings.model_extensions))
        try:
            layout = lay_out(sandbox, self._home, programs, private, kept)
        except OSError as error:
            raise unavailable(f"{error.filename}: {error.strerror}.") from None
        env = self._environment(sandbox, host.env)
        gateway = Gateway(self._keepers, sandbox, env) if sandbox.proxied else None
        if not sandbox.host_network:  # a proxy of the login's is out of reach, and its address can hold a password
            env = {name: value for name, value in env.items() if name not in PROXY_VARIABLES}
            env |= gateway.env if gateway else {}
        if self._containers:
            engine = Engine(settings.sandbox, host.env, self._home.root)
            image = await image_id(engine, settings.sandbox_image)
            return Container(engine, self._containers, sandbox, layout, image, env, gateway)
        shown = [folder for folder in host.env.get("PATH", "").split(":") if layout.mode(folder) == "read"]
        folders = [str(self._installed.search), *shown, *_PATH.split(":"), f"{env['HOME']}/.local/bin"]
        env["PATH"] = ":".join(dict.fromkeys(folders))
        return Bubblewrap(self._keepers, host, settings, layout, sandbox.network, env, gateway)

    def apart(self, guest: Sandbox) -> Sandbox:
        """One that has its items, and nothing that it can write: a home of its own is also the workspace."""
        other = replace(guest, guest=f"{guest.guest}-apart", paths=())
        return replace(other, workspace=str(self._home.user_home(other.quarters)))

    @cached_property
    def _installed(self) -> Runtime:
        """Unchecked: a command needs no Pi."""
        return Runtime(self._settings)

    @cached_property
    def _own_programs(self) -> list[str]:
        return [*map(str, (_PACKAGE, _PACKAGE.resolve(), *self._installed.folders(), *self._settings.sandbox_mounts))]

    def _environment(self, sandbox: Sandbox, login: Mapping[str, str]) -> dict[str, str]:
        """Built from nothing, because the login's has the providers' keys."""
        passed = {name: login[name] for name in ("TZ", *self._settings.sandbox_env) if name in login}
        return {"LANG": "C.UTF-8", **passed, "HOME": str(self._home.user_home(sandbox.quarters)), "USER": sandbox.user}

    async def problem_of(self, sandbox: Sandbox) -> str | None:
        """Tries it, with each program that Rota needs inside."""
        try:
            place = await self.inside(sandbox)
            argv = [place.program("bash"), "--norc", "-c", _TRIAL, "trial", "rg", "fd"]
            argv += [place.program("python3"), place.program("node"), place.program("uv")]
        except StepFailure as failure:
            return str(failure)
        done = await run_program(place, argv, {}, Path(sandbox.workspace), b"", 60)
        return None if done.ok else done.stderr

    async def stop_containers(self) -> None:
        if self._containers:
            await self._containers.stop_all(Engine(self._settings.sandbox, await self._login.get(), self._home.root))
