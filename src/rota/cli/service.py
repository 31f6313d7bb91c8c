"""`rota service`: keeps the daemon running under systemd or launchd."""

import math
import os
import shlex
import subprocess

import click

from rota.cli.common import json_option
from rota.cli.daemon import is_running
from rota.cli.installing import ROTA, installed_runtime
from rota.cli.service_managers import Command, Service, manager
from rota.cli.terminal import answer, say
from rota.core.errors import Refused
from rota.core.times import parse_duration
from rota.home import Home, write_private
from rota.runners.strays import MARKER
from rota.settings import load_settings

_KEPT = ("ROTA_", "XDG_CACHE_", "PI_CODING_AGENT_DIR")
_NOT_KEPT = ("ROTA_URL", "ROTA_TOKEN", MARKER)
_CLOSING_SECONDS = 45  # for what follows the runs' grace: killing, the last notices, and closing the store


def _service(home: Home) -> Service:
    env = {name: value for name, value in os.environ.items() if name.startswith(_KEPT) and name not in _NOT_KEPT}
    grace = math.ceil(parse_duration(load_settings(home).stop_grace).total_seconds())
    os.umask(umask := os.umask(0o077))
    return Service([*ROTA, "up"], env | {"ROTA_HOME": str(home.root)}, grace + _CLOSING_SECONDS, umask, home.daemon_log)


def _try(commands: list[Command]) -> str | None:
    """Why the service manager would not do it."""
    for argv in commands:
        try:
            done = subprocess.run(argv, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        except OSError as error:
            return f"{argv[0]}: {error.strerror}"
        if done.returncode:
            return done.stderr.strip() or f"{argv[0]} exited with code {done.returncode}"
    return None


def _typed(commands: list[Command]) -> str:
    return " && ".join(map(shlex.join, commands))


@click.group("service")
def service_command() -> None:
    """Keep the daemon running, also after a crash or a reboot."""


@service_command.command("install")
@click.option("--no-start", is_flag=True, help="Write the file, and leave the service manager alone.")
@json_option
def install(no_start: bool, as_json: bool) -> None:
    """Write a systemd user unit or a launchd agent, and start it."""
    installed_runtime()
    home, system = Home.from_environment(), manager()
    if system.path.exists() and not system.serves(home.root):
        raise Refused(f"{system.path} is not for {home.root}. An account has one service: `rota service uninstall`.")
    home.create()
    system.path.parent.mkdir(parents=True, exist_ok=True)
    write_private(system.path, system.file(_service(home)))

    by_hand, started = _typed([*system.register, *system.start]), False
    if no_start:
        news = f"To start it: {by_hand}"
    elif why_not := _try(system.register):
        raise Refused(f"Wrote {system.path}, but the service manager did not take it: {why_not}\nTo retry: {by_hand}")
    elif is_running(home):
        news = "A daemon is running, and is left alone. To hand over now: rota down && rota service install"
    else:
        _try(system.stop)  # a launchd agent stays loaded after `rota down`, and cannot be loaded twice
        if why_not := _try(system.start):
            _try(system.stop)  # or it would keep trying, and come up behind the back of whoever looks for the cause
            raise Refused(
                f"The service did not start: {why_not}\n`rota up` shows what stops the daemon. Then install again."
            )
        news, started = "Started.", True
    if not no_start and (why_not := _try(system.outlive_logout)):
        say(f"It will stop when you log out ({why_not}). To mend that: sudo {_typed(system.outlive_logout)}", err=True)
    answer(as_json, {"path": str(system.path), "started": started}, f"Wrote {system.path}")
    say(news, err=as_json)


@service_command.command("uninstall")
@json_option
def uninstall(as_json: bool) -> None:
    """Stop the service, and remove its file. Your automations and history stay."""
    system = manager()
    if removed := system.path.exists():
        if why_not := _try(system.remove):
            say(f"The service manager did not stop it ({why_not}). If it is running, `rota down` stops it.", err=True)
        system.path.unlink()
    news = f"Removed {system.path}" if removed else "No service is installed."
    answer(as_json, {"path": str(system.path), "removed": removed}, news)
