"""`rota machine`: the other daemons that this one reaches."""

from typing import BinaryIO

import click

from rota.cli.asking import hidden_input
from rota.cli.common import complete_machine, connect, json_option
from rota.cli.terminal import State, answer, print_json, say, table
from rota.client.machines import MachinesClient
from rota.core import limits
from rota.core.machines import MachineStatus

machine_argument = click.argument("name", shell_complete=complete_machine)
token_option = click.option(
    "--token", help="From `rota token` there. Left out, or as -, it is asked for or read from standard input."
)


def _token(given: str | None) -> str:
    return hidden_input("Token") if given in (None, "-") else str(given)


@click.group("machine")
def machine_command() -> None:
    """Register other daemons, to use them from this one."""


@machine_command.command("add")
@click.argument("name")
@click.argument("url")
@token_option
@click.option("--ca", type=click.File("rb"), help="Trust this private CA for it, instead of the system's. A PEM file.")
@click.option("--allow-http", is_flag=True, help="Send the token in the clear, to an address that is not loopback.")
@json_option
def add(name: str, url: str, token: str | None, ca: BinaryIO | None, allow_http: bool, as_json: bool) -> None:
    """Register a daemon. Its token is stored encrypted, and every admin here can use it."""
    pem = ca.read(limits.CA_CHARS + 1).decode("ascii", "ignore") or "empty" if ca else None
    machine = MachinesClient(connect()).add(name, url, _token(token), pem, allow_http)
    name = machine["name"]
    answer(as_json, machine, f"Added {name}. `rota --machine {name} list` shows its automations.")
    if machine["problem"]:
        say(f"Warning: {machine['problem']}", err=True)


@machine_command.command("list")
@json_option
def list_machines(as_json: bool) -> None:
    """List the machines that you can reach, and how each is."""
    machines = MachinesClient(connect()).statuses()
    if as_json:
        print_json(machines)
    elif not machines:
        say("No machines. `rota machine add NAME URL` registers one.")
    else:
        rows = [[m["name"], State(m["state"]), m["version"] or "", m["token"], m["url"], _news(m)] for m in machines]
        table(["NAME", "STATE", "VERSION", "TOKEN", "URL", "NOW"], rows)


def _news(machine: MachineStatus) -> str:
    if not (now := machine["figures"]):
        return machine["problem"] or ""
    on = "automations" in machine["capabilities"]
    enabled = f"{now['enabled']:,} of {now['automations']:,} enabled" if on else "automations are off"
    return f"{enabled}, {now['active']:,} active, {now['needs_attention']:,} needing attention"


@machine_command.command("token")
@machine_argument
@token_option
@click.option("--shared", is_flag=True, help="Replace the one that every admin uses instead.")
@click.option("--forget", is_flag=True, help="Remove your own.")
@json_option
def token(name: str, token: str | None, shared: bool, forget: bool, as_json: bool) -> None:
    """Store your own token for a machine, so that you act there as yourself."""
    client = MachinesClient(connect())
    if forget and (token or shared):
        raise click.UsageError("--forget takes no token, and removes only your own.")
    if forget:
        machine, news = client.forget_token(name), f"You have no token of your own for {name} now."
    else:
        machine = client.set_token(name, _token(token), shared)
        news = f"Stored {'the shared' if shared else 'your'} token for {name}."
    answer(as_json, machine, news)


@machine_command.command("rm")
@machine_argument
@json_option
def remove(name: str, as_json: bool) -> None:
    """Forget a machine and its tokens. Nothing changes there."""
    machine = MachinesClient(connect()).remove(name)
    answer(as_json, machine, f"Removed {machine['name']}. Its automations go on there as they were.")
