"""`rota tool run`: calls a library tool with no model."""

import os
import sys

import click

from rota.cli.common import (
    chosen_machine,
    connect,
    current_folder,
    current_project,
    input_option,
    json_option,
    workspace_at,
)
from rota.cli.terminal import print_json, quote, say


@click.group("tool")
def tool_command() -> None:
    """Call a library tool."""


@tool_command.command("run")
@click.argument("name")
@input_option
@json_option
def run(name: str, inputs: dict[str, str], as_json: bool) -> None:
    """Call a tool in this folder, and print its result. Progress goes to standard error."""
    client = connect()
    project, workspace = current_project(), workspace_at(client)
    folder = os.path.relpath(current_folder(), project)
    if not chosen_machine() and workspace["path"] != os.path.realpath(project):  # a Member's home, in its place
        folder = "."
    outcome = client.call_tool(
        name, workspace["id"], inputs, folder, lambda text: quote(text, err=True, dim=True, nl=False)
    )
    if as_json:
        print_json(outcome)
    if outcome["failed"]:
        say(f"Error: {outcome['text']}", err=True)
        sys.exit(1)
    if not as_json:
        quote(outcome["text"])
