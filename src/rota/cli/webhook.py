"""The command that shows and replaces a webhook's URL."""

import click

from rota.cli.common import connect, json_option, name_argument
from rota.cli.terminal import answer
from rota.core.errors import Refused


@click.command("webhook")
@name_argument
@click.option("--replace", is_flag=True, help="Make a new URL. The old one stops working at once.")
@json_option
def webhook_command(name: str, replace: bool, as_json: bool) -> None:
    """Print a webhook's secret URL, or replace it."""
    client = connect()
    automation = client.replace_webhook_key(name) if replace else client.automation(name)
    if not (url := automation.get("webhook_url")):
        cause = "Only a person can see a webhook's URL."
        raise Refused(cause if automation["webhook"] else f"{automation['name']!r} has no webhook.")
    answer(as_json, {"webhook_url": url}, url)
