"""Commands for a project's `.rota` files."""

import contextlib
import sys

import click

from rota.cli.aiming import aimed
from rota.cli.asking import confirm, should_ask, yes_option
from rota.cli.common import connect, json_option, project_with, workspace_at
from rota.cli.following import test_and_enable
from rota.cli.terminal import State, print_json, quote, say, table
from rota.client import Client
from rota.core import phrases
from rota.core.errors import Invalid, StoreFailure


def notice_project(client: Client) -> Client:
    """A freshly cloned project's files are unknown to the daemon until somebody stands in it."""
    with contextlib.suppress(FileNotFoundError, Invalid, StoreFailure):
        if project := project_with(".rota", ".pi/schedule.json"):
            client.register_workspace(project)
    return client


@click.command("trust")
@click.argument("folder", required=False, type=click.Path(file_okay=False, readable=False))
@yes_option
@click.option("--dry-run", is_flag=True, help="Show what would run, and trust nothing.")
@click.option("--enable", is_flag=True, help="Also test and enable them, but for those you paused.")
@json_option
def trust_command(folder: str | None, yes: bool, dry_run: bool, enable: bool, as_json: bool) -> None:
    """Show what a project's .rota files would run, and trust them.

    Trust is for the files as they are now: a later change holds them again. An automation that was running before
    its file changed is tested, and enabled again.
    """
    client = connect()
    review = client.review(workspace_at(client, folder)["id"])
    news = phrases.review(review)
    asks = bool(news) and should_ask(yes) and not dry_run
    if asks or not as_json:
        quote(f"{news}\n" if news else f"Nothing new to trust in {review['path']}/.rota.", err=as_json)
    for problem in review["problems"]:
        say(problem, err=True)
    if review["importable"]:
        say(f"pi-schedule has jobs here: {aimed('rota import pi-schedule')} {review['importable']}", err=True)
    if dry_run:
        if as_json:
            print_json(review)
        return
    if asks:
        confirm("Trust these to run unattended?")
    client.trust(review)
    automations, failed = [], False
    listed = {automation["id"]: automation for automation in client.all_automations(review["workspace"])}
    for item in review["items"]:
        automation = listed.get(item["id"]) or client.automation(item["id"])
        # Not one that a person paused, nor an agent's that waits for a yes: its text was not shown here.
        wanted = (enable and automation["paused_by"] not in ("user", "consent")) or (
            item["state"] == "changed" and automation["paused_by"] == "edit"
        )
        if wanted and item["text"] and not automation["enabled"] and not automation["terminated"]:
            automation, _ = test_and_enable(client, automation, as_json=as_json)
            failed |= not automation["enabled"]
        automations.append(automation)
    if as_json:
        print_json({**review, "automations": automations})
    elif automations:
        table(
            ["NAME", "STATE", "SCHEDULE"],
            [[item["name"], State(phrases.state(item)), item["schedule"]] for item in automations],
        )
        if any(phrases.state(item) == "untested" for item in automations):
            say("\n`rota trust --enable` tests and enables the untested ones.")
    if failed:
        sys.exit(1)


@click.command("schema")
@click.option("--json", "as_json", is_flag=True, hidden=True)
def schema_command(as_json: bool) -> None:
    """Print the JSON Schema of an automation's file."""
    import json

    from rota.core.definition import file_schema

    click.echo(json.dumps(file_schema(), indent=2))
