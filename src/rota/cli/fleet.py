"""Commands that run a worker, and list the workers."""

import fcntl
import logging
import os
import re
import socket
from pathlib import Path

import click

from rota.cli.common import connect, json_option
from rota.cli.terminal import State, answer, print_json, say, table
from rota.client import fleet
from rota.core.errors import Refused, Unavailable
from rota.core.fleet_views import wanted_words
from rota.home import Home, open_private


def _label(ctx: click.Context, param: click.Parameter, given: str) -> str:
    from rota.core.values import require_label

    try:
        return require_label(given)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _folders(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, Path]:
    folders: dict[str, Path] = {}
    for each in given:
        name, is_named, path = each.partition("=")
        folder = Path(path if is_named else each).expanduser().resolve()
        name = name if is_named else folder.name
        if not name or not (path if is_named else each) or not folder.is_dir():
            raise click.BadParameter(f"{each!r} is not NAME=FOLDER with a folder that exists.")
        if folders.setdefault(name, folder) != folder:
            raise click.BadParameter(f"{name!r} is given two folders.")
    return folders


def _host() -> str:
    return re.sub(r"[^\w.-]", "-", socket.gethostname(), flags=re.ASCII)[:63].strip("._-") or "worker"


@click.command("worker")
@click.option("--label", required=True, callback=_label, help="It executes the steps of automations with this runs_on.")
@click.option(
    "--workspace",
    "workspaces",
    required=True,
    multiple=True,
    metavar="[NAME=]FOLDER",
    callback=_folders,
    help="Its folder for one of the daemon's workspaces. It refuses all others. Can be repeated.",
)
@click.option("--name", default=_host, callback=_label, help="As runs and lists show it. Default: the host's name.")
@click.option("--allow-http", is_flag=True, help="Take secrets in the clear, from an address that is not loopback.")
@json_option
def worker_command(label: str, workspaces: dict[str, Path], name: str, allow_http: bool, as_json: bool) -> None:
    """Execute steps for the daemon at ROTA_URL, with the worker's token in ROTA_TOKEN."""
    from rota.cli.installing import install_apart
    from rota.core.machines import address_of, token_of
    from rota.runners.runtime import Runtime
    from rota.settings import load_settings

    root = Home.from_environment()
    settings = load_settings(root)
    if problem := settings.why_no_fleet():
        raise Unavailable(problem)
    url, token = os.environ.get("ROTA_URL", ""), os.environ.get("ROTA_TOKEN", "")
    if not url or not token:
        raise Refused(
            "Set ROTA_URL to the daemon's address, and ROTA_TOKEN to a worker's token. "
            "`rota account token add LABEL --scope worker` makes one there."
        )
    url, token = address_of(url, allow_http), token_of(token)
    if not install_apart(Runtime(settings)):
        say("Starting without it: commands run, and agents fail until `rota setup` succeeds.", err=True)

    import uvloop

    from rota.fleet.worker.line import Line
    from rota.fleet.worker.serving import Serving, WorkerHome

    def ready() -> None:
        facts = {"name": name, "label": label, "workspaces": {key: str(path) for key, path in workspaces.items()}}
        answer(as_json, facts, f"The worker {name} takes steps for {label}, in {', '.join(workspaces)}.")

    async def serve() -> None:
        await Serving(home, settings, Line(url, token), name, label, workspaces).run(ready)

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("rota").setLevel(logging.INFO)
    logging.getLogger("temporalio").setLevel(logging.CRITICAL)  # it would repeat ours, with a traceback
    (home := WorkerHome(root.root, label, name)).create()
    os.chdir("/")
    with open(home.lock, "a", opener=open_private) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refused(f"A worker {name} with the label {label} is running here. Choose another --name.") from None
        uvloop.run(serve())


@click.command("workers")
@json_option
def workers_command(as_json: bool) -> None:
    """List the workers, and the labels that steps are waiting for."""
    listed = fleet.workers(connect())
    if as_json:
        print_json(listed)
        return
    if listed["items"]:
        rows = [[it["name"], it["label"], State(it["state"]), str(it["steps"]), it["host"]] for it in listed["items"]]
        table(["NAME", "LABEL", "STATE", "STEPS", "HOST"], rows)
    else:
        say("No workers. `rota worker --label LABEL` starts one.")
    for wanted in listed["waiting"]:
        say(wanted_words(wanted))
