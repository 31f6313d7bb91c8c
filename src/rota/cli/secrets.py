"""Commands for secrets and destinations."""

import click

from rota.cli.asking import hidden_input
from rota.cli.common import connect, json_option
from rota.cli.showing import local
from rota.cli.terminal import answer, print_json, say, table
from rota.core.pasted import secret_in


@click.group("secret")
def secret_command() -> None:
    """Store values that automations get as variables."""


@secret_command.command("set")
@click.argument("name")
@click.option("--exact", is_flag=True, help="Keep its blanks and line ends as they are, the last one too.")
@json_option
def set_secret(name: str, exact: bool, as_json: bool) -> None:
    """Store a value, encrypted. It is asked for, or read from standard input.

    Blanks around it are dropped, and Windows line ends become plain ones.
    """
    client = connect()
    client.health()  # before anybody types it
    given = hidden_input("Value", exact)
    secret = client.set_secret(name, given if exact else secret_in(given))
    answer(as_json, secret, f"Stored {name}. An automation gets it with --secrets {name}.")


@secret_command.command("list")
@json_option
def list_secrets(as_json: bool) -> None:
    """List their names. Values are never shown."""
    secrets = connect().secrets()
    rows = [[secret["name"], local(secret["updated_at"]), ", ".join(secret["used_by"])] for secret in secrets]
    if as_json:
        print_json(secrets)
    elif rows:
        table(["NAME", "SET", "USED BY"], rows)
    else:
        say("No secrets.")


@secret_command.command("rm")
@click.argument("name")
@json_option
def remove_secret(name: str, as_json: bool) -> None:
    """Remove one that no automation names."""
    secret = connect().remove_secret(name)
    answer(as_json, secret, f"Removed {name}.")


@click.group("destination")
def destination_command() -> None:
    """Name the places that notices are sent to."""


@destination_command.command("add")
@click.argument("name")
@click.argument("url", required=False)
@json_option
def add_destination(name: str, url: str | None, as_json: bool) -> None:
    """Store an Apprise URL under a name, or replace it.

    The URL is kept as a secret. Leave it out to be asked for it, or to have it read from standard input.
    """
    added = connect().set_destination(name, url or hidden_input("URL"))
    answer(as_json, added, f"Stored {name} ({added['service']}). `rota destination test {name}` tries it.")


@destination_command.command("list")
@json_option
def list_destinations(as_json: bool) -> None:
    """List their names and services. URLs are never shown."""
    destinations = connect().destinations()
    rows = [[item["name"], item["service"], ", ".join(item["used_by"])] for item in destinations]
    if as_json:
        print_json(destinations)
    elif rows:
        table(["NAME", "SERVICE", "USED BY"], rows)
    else:
        say("No destinations.")


@destination_command.command("test")
@click.argument("name")
@json_option
def try_destination(name: str, as_json: bool) -> None:
    """Send a trial message now."""
    destination = connect().try_destination(name)
    answer(as_json, destination, f"Sent a trial message to {name}.")


@destination_command.command("rm")
@click.argument("name")
@json_option
def remove_destination(name: str, as_json: bool) -> None:
    """Remove one that no automation names."""
    destination = connect().remove_destination(name)
    answer(as_json, destination, f"Removed {name}.")
