"""What the commands share: the client, `--json`, the daemon's paths, and completing names."""

import contextlib
import os
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from rota.cli.aiming import root_option
from rota.client import Client
from rota.core.errors import NotFound, RotaError
from rota.core.views import Workspace
from rota.project import project_around

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value, and nothing else.")


def pairs(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if bad := [pair for pair in given if "=" not in pair]:
        raise click.BadParameter(f"{bad[0]!r} is not NAME=VALUE.")
    return dict(pair.split("=", 1) for pair in given)


def _sample(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    """A dot in a name nests: body.ref=main."""
    event: dict[str, Any] = {}
    for name, value in pairs(ctx, param, given).items():
        *outer, last = name.split(".")
        place = event
        for key in outer:
            if not isinstance(place := place.setdefault(key, {}), dict):
                raise click.BadParameter(f"{key!r} has a value, so it cannot hold {name!r} too.")
        place[last] = value
    return event


input_option = click.option(
    "--input", "-i", "inputs", multiple=True, metavar="K=V", callback=pairs, help="An input. Can be repeated."
)
event_option = click.option(
    "--event",
    multiple=True,
    metavar="K=V",
    callback=_sample,
    help="Part of a sample event, like path=inbox/a.wav or body.ref=main.",
)


def chosen_machine() -> str | None:
    return root_option("machine")


def _choose_user(ctx: click.Context, param: click.Parameter, name: str | None) -> None:
    ctx.find_root().params["user"] = name


user_option = click.option(
    "--user", metavar="NAME", expose_value=False, callback=_choose_user, help="This person's, for a Super Admin."
)


def connect(ctx: click.Context | None = None) -> Client:
    """`ctx` is for completion, which runs outside any command."""
    if machine := root_option("machine", ctx):
        client = Client.from_environment().on(machine, root_option("folder", ctx))
    else:
        near = None
        with contextlib.suppress(FileNotFoundError):  # the current folder was removed
            near = os.getcwd()
        client = Client.from_environment(near)
    client.user = root_option("user", ctx)
    return client


def current_folder() -> str:
    """On another machine it is `--folder`, or else the same path as here."""
    return root_option("folder") or os.getcwd()


def current_project() -> Path:
    return Path(folder) if (folder := root_option("folder")) else project_around(Path.cwd())


def project_with(*names: str) -> Path | None:
    """The current project, if it holds any of these. Another machine's cannot be looked into, so it must be named."""
    project = current_project()
    found = root_option("folder") if chosen_machine() else any((project / name).exists() for name in names)
    return project if found else None


def daemon_path(path: str) -> str:
    """A path that the daemon will open, in full."""
    if path.startswith("~") and (machine := chosen_machine()):
        raise click.UsageError(f"Write {path} in full, as it is on {machine}.")
    path = os.path.expanduser(path)
    return os.path.normpath(path if os.path.isabs(path) else os.path.join(current_folder(), path))


def workspace_at(client: Client, path: str | None = None) -> Workspace:
    """By default the current project or, for a Member who may not use that, their home."""
    return client.register_workspace(daemon_path(path) if path else current_project(), or_home=not path)


def run_meant(client: Client, word: str) -> str:
    """An automation's name stands for its latest run. The name wins, as `feed` may also start some run's id."""
    try:
        latest = client.runs(word, limit=1)["items"] if word.strip() else None
    except NotFound:
        return word
    if latest == []:
        raise NotFound(f"{word!r} has not run yet. `rota run {shlex.quote(word)}` runs it.")
    return latest[0]["id"] if latest else word


def complete_name(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    with contextlib.suppress(RotaError):
        return sorted(_starting(start, (item["name"] for item in connect(ctx).automations(search=start)["items"])))
    return []


def complete_run(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    with contextlib.suppress(RotaError):
        return _starting(start, (run["id"] for run in connect(ctx).runs()["items"]))
    return []


def complete_machine(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    from rota.client.machines import MachinesClient

    with contextlib.suppress(RotaError):
        return _starting(start, (machine["name"] for machine in MachinesClient(Client.from_environment()).listed()))
    return []


def _starting(start: str, words: Iterable[str]) -> list[str]:
    return [word for word in dict.fromkeys(words) if word.startswith(start) and word.isprintable()]


name_argument = click.argument("name", shell_complete=complete_name)
run_argument = click.argument("run", shell_complete=complete_run)
