"""The default back end: fresh namespaces for each program, under the same keeper as one that runs outside."""

import asyncio
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from rota.runners.place import Host, Program, Running
from rota.runners.process import Keepers, Sink
from rota.runners.sandbox.footprint import IN_MEMORY
from rota.runners.sandbox.gateway import ADDRESS_VARIABLES, SSH_CONFIG, Gateway
from rota.runners.sandbox.layout import Layout, unavailable
from rota.runners.strays import MARKER
from rota.settings import Settings

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store")
# Not all of /etc: it can hold credentials, and under a root daemon its modes would protect nothing.
_ETC = ("alternatives", "fonts", "group", "hosts", "ld.so.cache", "localtime", "nsswitch.conf", "passwd")
_ETC_FOR_NETWORK = ("ca-certificates", "pki/ca-trust", "pki/tls/certs", "resolv.conf", "ssl/cert.pem", "ssl/certs")
_FLAGS = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--hostname", "sandbox", "--chdir", "/")
# Under a root daemon the kernel's settings need no capability, and one of them names a program to run outside.
_MOUNTS = ("--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--dev", "/dev")
_RESERVED_BYTES = 1 << 30  # the limit counts what a program only reserves, and Node reserves 600 MB to start
# bwrap itself runs outside, where a variable such as LD_PRELOAD would be obeyed, and its arguments are public.
# So variables travel under other names. The byte on stderr tells a sandbox that failed from a program that did.
_ENTER = (
    'cd -- "$1" || exit; shift; for _v in "${!ROTA_IN_@}"; do export -- "${!_v}" 2>/dev/null; unset "$_v"; done; '
    'unset OLDPWD; printf "\\1" >&2; exec "$@"'
)
_ENTERED = b"\1"
_DOOR = Path(__file__).parents[1] / "hosts/door.py"
_DOOR_PORT = 61080  # above those that the kernel gives out, and no well-known one, which a step's own server may want
_PATIENCE = 60
# What bwrap says, and the way out.
_ADVICE = {
    "--bind-fd": "This bubblewrap is too old. Install your system's security updates for it, or version 0.10 or later.",
    "uid map|RTM_NEW|namespace": (
        "This account may not use user namespaces. On Ubuntu 24.04 and later, AppArmor forbids them until bwrap has a "
        "profile with the rule `userns,` (see docs/sandboxes.md). Elsewhere, look at the sysctls "
        "user.max_user_namespaces and kernel.unprivileged_userns_clone, and at any container around Rota."
    ),
}


def system_folders(host: Host) -> list[str]:
    """The programs that a sandbox borrows from this machine."""
    python = os.path.join(os.path.dirname(sys.executable), _link_in(sys.executable))
    own = [sys.prefix, sys.base_prefix, os.path.realpath(sys.base_prefix), os.path.normpath(python)]
    return [*_system()[0], *own, host.program("uv")]


def _link_in(path: str) -> str:
    return os.readlink(path) if os.path.islink(path) else path


@cache
def _system() -> tuple[list[str], list[str]]:
    """Its folders, and the arguments that make its links, such as /bin."""
    present = list(filter(os.path.exists, _SYSTEM))
    links = [word for path in present if os.path.islink(path) for word in ("--symlink", os.readlink(path), path)]
    return [path for path in present if not os.path.islink(path)], links


def _limits(settings: Settings) -> str:
    """For bash, inside. These hold between the keeper's looks. A limit that is lower already stays."""
    lines = [f"ulimit -d {(settings.sandbox_bytes + _RESERVED_BYTES) >> 10}"]
    if [*map(int, re.findall(r"\d+", os.uname().release))] >= [5, 14]:  # before, it counted all of the account's
        lines.append(f"ulimit -u {settings.sandbox_processes}")
    return f"{{ {'; '.join(lines)}; }} 2>/dev/null; "


def _open_door(channel: int) -> str:
    """For bash, inside, while none of the step's variables is set."""
    door = shlex.join([sys.executable, "-I", "-S", str(_DOOR), str(_DOOR_PORT), str(channel)])
    return f"{door} || exit; exec {channel}>&-; "


@cache
def _options(bwrap: str) -> bytes:
    """That of Ubuntu 22.04 lacks some."""
    return subprocess.run([bwrap, "--help"], env={}, capture_output=True).stdout


def _explained(said: str) -> str:
    advice = next((advice for sign, advice in _ADVICE.items() if re.search(sign, said)), None)
    return f"{said}\n{advice}" if advice else said or "bwrap gave no reason."


class Bubblewrap:
    def __init__(
        self,
        keepers: Keepers,
        host: Host,
        settings: Settings,
        layout: Layout,
        network: bool,
        env: Mapping[str, str],
        gateway: Gateway | None,
    ) -> None:
        program = shutil.which("bwrap", path=host.env.get("PATH"))
        if not program:
            raise unavailable("bubblewrap is not installed. Install it, or set `sandbox` to podman or docker.")
        self._keepers, self._host, self._bwrap, self._network = keepers, host, program, network
        self._settings, self.layout, self.env, self.system = settings, layout, env, sys.version
        self._gateway = gateway

    def program(self, name: Program) -> str:
        return _bash() if name == "bash" else self._host.program(name)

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
        if not self._gateway:
            return await self._enter(argv, env, cwd, stdout, stderr, talk, None)
        env = {**env, **dict.fromkeys(ADDRESS_VARIABLES, f"http://127.0.0.1:{_DOOR_PORT}")}
        ours, theirs = socket.socketpair(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        with ours, theirs:
            process = await self._enter(argv, env, cwd, stdout, stderr, talk, theirs)
            (door,) = socket.recv_fds(ours, 1, 1)[1]  # it was sent before the sandbox was entered
        os.set_inheritable(door, False)
        self._gateway.serve(socket.socket(fileno=door), process, notes or stderr)
        return process

    async def _enter(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        stdout: Sink,
        stderr: Sink,
        talk: bool,
        for_door: socket.socket | None,
    ) -> Running:
        entered, before = asyncio.get_running_loop().create_future(), bytearray()

        def hear(data: bytes) -> None:
            if not entered.done():
                said, found, data = data.partition(_ENTERED)
                before.extend(said)
                if found:
                    entered.set_result(None)
            if data:
                stderr(data)

        env = {**self.env, **env}
        outside = {f"ROTA_IN_{index}": f"{name}={value}" for index, (name, value) in enumerate(env.items())}
        outside |= {MARKER: env[MARKER]} if MARKER in env else {}
        most = self._settings.sandbox_bytes, self._settings.sandbox_processes
        with self.layout.writable() as opened:
            fds, script = list(opened.values()), _limits(self._settings) + _ENTER
            if for_door:
                fds, script = [*fds, for_door.fileno()], _open_door(3 + len(fds)) + script
            line = [self._bwrap, *self._arguments(list(opened)), "--", _bash(), "--norc", "-c", script, "sandbox"]
            line += [str(cwd), *argv]
            process = self._keepers.start(line, outside, Path("/"), stdout, hear, talk=talk, fds=fds, most=most)
        try:
            await asyncio.wait([entered, process.exited], timeout=_PATIENCE, return_when=asyncio.FIRST_COMPLETED)
        finally:
            if not entered.done():
                await process.end(0)  # which also reads the rest of stderr
        if not entered.done():
            raise unavailable(_explained(str(process.error or before.decode(errors="replace").strip())))
        return process

    def _arguments(self, opened: list[str]) -> list[str]:
        words = [*_FLAGS, *_MOUNTS, *_system()[1]]
        if self._network:
            words += ["--ro-bind", *SSH_CONFIG] if self._gateway else ["--share-net"]
        size = ["--size", str(self._settings.sandbox_bytes)] if b"--size" in _options(self._bwrap) else []
        if b"--disable-userns" in _options(self._bwrap):  # in one, a step could mount memory that is not counted
            words.append("--disable-userns")
        for path in IN_MEMORY:
            words += [*size, "--tmpfs", path]
        for name in (*_ETC, *(_ETC_FOR_NETWORK if self._network else ())):
            words += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
        sealed = ["--remount-ro", "/", "--remount-ro", "/dev"]  # or a write there would seem to work, and be lost
        if os.getuid() == 0:  # it owns the kernel's files there, and a change of their modes would show outside
            sealed += ["--remount-ro", "/proc"]
        for path, mode in self.layout:
            if mode == "write":
                words += ["--bind-fd", str(3 + opened.index(path)), path]
            elif mode == "read":
                words += ["--ro-bind-try", path, path]
            elif os.path.isdir(path):
                words += ["--tmpfs", path]
                sealed += ["--remount-ro", path]
            else:
                words += ["--ro-bind", "/dev/null", path]
        return words + sealed


@cache
def _bash() -> str:
    return os.path.realpath(shutil.which("bash", path=os.defpath) or shutil.which("bash") or "/bin/bash")
