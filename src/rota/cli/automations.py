"""Commands that show and switch automations."""

import sys
from typing import Any

import click

from rota.cli.aiming import aimed
from rota.cli.asking import require_editor
from rota.cli.common import connect, event_option, input_option, json_option, name_argument, user_option
from rota.cli.following import test_and_enable
from rota.cli.projects import notice_project
from rota.cli.showing import hint_to_enable, local, show_automation
from rota.cli.terminal import State, answer, print_json, quote, say, table, with_owner
from rota.core import phrases


@click.command("list")
@user_option
@json_option
def list_command(as_json: bool) -> None:
    """List the automations."""
    client = notice_project(connect())
    automations = client.all_automations()
    for warning in client.health()["warnings"]:
        say(f"Warning: {warning}", err=True)
    if as_json:
        print_json(automations)
    elif not automations:
        example = 'rota add review --prompt "Review the last commit." --daily-at 09:00 --enable'
        say(f"No automations yet. Try: {aimed(example)}")
    else:
        rows = [
            [
                item["name"],
                State(phrases.state(item)),
                item["schedule"],
                local(item["next_run_at"]),
                State(item["last_run"]["status"] if item["last_run"] else ""),
                item["workspace_path"],
            ]
            for item in automations
        ]
        table(*with_owner(["NAME", "STATE", "SCHEDULE", "NEXT", "LAST RUN", "WORKSPACE"], rows, automations))


@click.command("show")
@name_argument
@user_option
@json_option
def show_command(name: str, as_json: bool) -> None:
    """Show an automation, and its next three times."""
    automation = notice_project(connect()).automation(name)
    print_json(automation) if as_json else show_automation(automation, full=True)


@click.command("enable")
@name_argument
@click.option("--test", is_flag=True, help="Run a test first, if one is needed.")
@input_option
@event_option
@user_option
@json_option
def enable_command(name: str, test: bool, inputs: dict[str, str], event: dict[str, str], as_json: bool) -> None:
    """Let a tested automation run unattended."""
    client = notice_project(connect())
    tested: dict[str, Any] = {}
    automation = client.automation(name)
    if test or automation["paused_by"] == "consent":  # an agent asked to test and enable it, and this is the yes
        automation, tested = test_and_enable(client, automation, as_json=as_json, inputs=inputs, event=event)
    else:
        automation = client.enable(name)
    print_json({**automation, **tested}) if as_json else show_automation(automation)
    if not automation["enabled"]:
        if not as_json:
            hint_to_enable(automation)
        sys.exit(1)


@click.command("pause")
@name_argument
@user_option
@json_option
def pause_command(name: str, as_json: bool) -> None:
    """Stop an automation from firing. A run under way finishes."""
    automation = connect().pause(name)
    answer(as_json, automation, f"{automation['name']} is {phrases.state(automation)}.")


@click.command("rm")
@name_argument
@user_option
@json_option
def rm_command(name: str, as_json: bool) -> None:
    """Delete an automation. Its history stays."""
    automation = connect().delete(name)
    answer(as_json, automation, f"Deleted {automation['name']}. `rota runs {automation['id']}` shows its history.")


@click.command("why")
@name_argument
@user_option
@json_option
def why_command(name: str, as_json: bool) -> None:
    """Say why it will or won't run, and what became of its slots."""
    why = notice_project(connect()).why(name)
    if as_json:
        print_json(why)
        return
    say("\n".join(why["reasons"]))
    if why["recent"]:
        say()
        table(
            ["DUE", "RUN", "WHAT BECAME OF IT"],
            [[local(slot["at"]), slot["run"], slot["words"]] for slot in why["recent"]],
        )


@click.command("memory")
@name_argument
@click.option("--set", "text", metavar="TEXT", help="Replace it.")
@click.option("--edit", is_flag=True, help="Change it in your editor.")
@click.option("--clear", is_flag=True, help="Forget it all.")
@user_option
@json_option
def memory_command(name: str, text: str | None, edit: bool, clear: bool, as_json: bool) -> None:
    """Show or change what an automation remembers between runs."""
    if sum((text is not None, edit, clear)) > 1:
        raise click.UsageError("Give one of --set, --edit and --clear.")
    client = connect()
    if edit:
        require_editor("Give the new text with --set")
        text = click.edit(client.memory(name))
    memory = client.memory(name) if text is None and not clear else client.set_memory(name, text or "")
    print_json({"text": memory}) if as_json else quote(memory or "It remembers nothing.", dim=not memory)
