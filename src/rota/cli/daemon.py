"""Commands that start, stop and ask after the daemon."""

import contextlib
import fcntl
import os
import socket
import subprocess
import sys
import time

import click

from rota.cli.common import connect, json_option
from rota.cli.terminal import State, answer, fields, print_json, say
from rota.client import Client
from rota.client.people import PeopleClient
from rota.core.daemon_views import Health
from rota.core.errors import Invalid, NotFound, Refused, Unreachable
from rota.home import Home, open_private
from rota.web.signin import LINK_SECONDS, Signer


@click.command("setup")
@json_option
def setup_command(as_json: bool) -> None:
    """Install Node, Pi and the rest of the runtime now."""
    from rota.cli.installing import installed_runtime

    runtime = installed_runtime()
    paths = {"node": str(runtime.node), "pi": str(runtime.pi), "version": runtime.check()}
    print_json(paths) if as_json else fields([("Node", paths["node"]), ("Pi", f"{paths['pi']} ({paths['version']})")])


@click.command("up")
@click.option(
    "--port", type=click.IntRange(0, 65535), help="On loopback; 0 picks a free one. Default: the setting, 7682."
)
@click.option("--detach", "-d", is_flag=True, help="Run in the background, with no terminal.")
@json_option
def up_command(port: int | None, detach: bool, as_json: bool) -> None:
    """Run the daemon and its dashboard. Installs the runtime on first use."""
    from rota.cli.installing import install_apart
    from rota.cli.pi_package import refresh
    from rota.runners.runtime import Runtime
    from rota.settings import load_settings

    home = Home.from_environment()
    systemd = os.environ.pop("NOTIFY_SOCKET", None)  # not for runs to inherit
    try:
        settings = load_settings(home)
    except Invalid as error:
        if not systemd:
            raise
        say(error.message, err=True)
        sys.exit(os.EX_CONFIG)  # the unit is not restarted after this code
    with contextlib.suppress(OSError):  # a full disk must not keep the daemon down
        refresh(home)
    if not install_apart(Runtime(settings)):
        say("Starting without it: commands and reminders run, and agents fail until `rota setup` succeeds.", err=True)

    def ready(url: str, pid: int = os.getpid()) -> None:
        announce("Rota is up", {"url": url, "pid": pid}, read_token(home), as_json=as_json, watched=detach)
        if systemd and not detach:
            _tell_ready(systemd)

    if detach:
        health = start_detached(home, port)
        ready(health["url"], health["pid"])
    else:
        from rota.app import serve

        serve(home, settings, settings.port if port is None else port, ready)


def _tell_ready(address: str) -> None:
    """So that `systemctl start` waits for the daemon, and fails if it does."""
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.sendto(b"READY=1", "\0" + address[1:] if address.startswith("@") else address)


def announce(news: str, facts: dict[str, object], token: str, *, as_json: bool, watched: bool = False) -> None:
    """Says where the pages are. A server's output that is no terminal may well be a log, so it gets no link."""
    link = Signer(token).link(str(facts["url"]))
    if as_json:
        print_json({**facts, "sign_in_url": link})
        return
    say(f"{news} at {facts['url']}")
    if watched or sys.stdout.isatty():
        say(f"Sign in: {link}")
        say(f"The link works once, within {LINK_SECONDS // 60} minutes. `rota token --link` makes another.", dim=True)
    else:
        say("`rota token --link` prints a link that signs you in to the dashboard.")


def read_token(home: Home) -> str:
    if not home.token.exists():
        raise NotFound(f"{home.root} has no token yet. `rota up` makes one.")
    return home.token.read_text().strip()


def start_detached(home: Home, port: int | None) -> Health:
    from rota.cli.installing import ROTA

    home.create()
    with open(home.daemon_log, "ab", opener=open_private) as log:
        argv, start = [*ROTA, "up", *([] if port is None else ["--port", str(port)])], log.tell()
        daemon = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=log, start_new_session=True
        )
    while daemon.poll() is None:
        with contextlib.suppress(Unreachable):
            if (health := Client(home).health())["pid"] == daemon.pid:
                return health
        time.sleep(0.01)
    said = home.daemon_log.read_bytes()[start:].decode(errors="replace").strip()
    raise Refused(said.removeprefix("Error: ") or f"The daemon exited with code {daemon.returncode}.")


def is_running(home: Home) -> bool:
    with contextlib.suppress(FileNotFoundError), open(home.lock) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@click.command("down")
@json_option
def down_command(as_json: bool) -> None:
    """Stop the daemon. Runs under way are cancelled, but those on workers go on."""
    client = connect()
    home = None if client.transport.machine else client.transport.target
    running = not isinstance(home, Home) or is_running(home)
    if running:
        client.shut_down()
        while isinstance(home, Home) and is_running(home):
            time.sleep(0.01)
    answer(as_json, {"stopped": running}, "Rota is down." if running else "Rota was not running.")


@click.command("status")
@json_option
def status_command(as_json: bool) -> None:
    """Show whether the daemon is running, and well."""
    client = connect()
    health = client.health()
    if as_json:
        print_json(health)
    else:
        pairs = [("Status", State(health["status"])), ("Address", health["url"]), ("Process", str(health["pid"]))]
        pairs += [("Problem", text) for text in health["problems"]] + [("Warning", text) for text in health["warnings"]]
        if not health["problems"]:
            stats = client.stats(period="today")
            pairs.append(("Automations", f"{stats['automations']:,}, of which {stats['enabled']:,} enabled"))
            pairs.append(("Runs", f"{stats['active']:,} active, {stats['needs_attention']:,} needing attention"))
        fields([*pairs, ("Version", health["version"])])
    if health["problems"]:
        sys.exit(1)


@click.command("token")
@click.option("--link", is_flag=True, help="Print a link that signs a browser in to the dashboard instead.")
@json_option
def token_command(link: bool, as_json: bool) -> None:
    """Print the owner's API token, or a link that signs you in."""
    if link:
        client = connect()
        made, target = PeopleClient(client).sign_in_link(), client.transport.target
        direct = isinstance(target, Home) or client.transport.machine
        key, value = "sign_in_url", made["url"] if direct else f"{str(target).rstrip('/')}/sign-in?code={made['code']}"
    else:
        key, value = "token", read_token(Home.from_environment())
    answer(as_json, {key: value}, value)
