"""Commands that write definitions: add, edit, apply and export."""

import functools
import shlex
import sys
from collections.abc import Callable
from typing import Any, BinaryIO

import click

from rota.cli.asking import require_editor
from rota.cli.common import (
    chosen_machine,
    complete_name,
    connect,
    current_folder,
    event_option,
    json_option,
    name_argument,
    pairs,
    user_option,
    workspace_at,
)
from rota.cli.flags import definition_flags, given_keys
from rota.cli.following import test_and_enable
from rota.cli.showing import hint_to_enable, show_automation
from rota.cli.terminal import print_json, say
from rota.client import Client
from rota.client.people import PeopleClient
from rota.core import limits
from rota.core.definition import Definition, written_in
from rota.core.errors import Invalid, NotFound, RotaError
from rota.core.validation import checked
from rota.core.values import plain_keys, snake
from rota.core.views import Automation

_Test = dict[str, dict[str, str]] | None  # the test's inputs and event, if it is to be enabled


def enable_options(command: Callable[..., None]) -> Callable[..., None]:
    @click.option("--enable", is_flag=True, help="Test it, and enable it if the test completes.")
    @click.option(
        "--input", "test_inputs", multiple=True, metavar="K=V", callback=pairs, help="An input for that test."
    )
    @event_option
    @functools.wraps(command)
    def with_test(enable: bool, test_inputs: dict[str, str], event: dict[str, str], **others: Any) -> None:
        if (test_inputs or event) and not enable:
            raise click.UsageError("--input and --event are for the test that --enable runs.")
        command(enable={"inputs": test_inputs, "event": event} if enable else None, **others)

    return with_test


def _workspace_id(client: Client, path: str | None) -> str:
    try:
        return workspace_at(client, path)["id"]
    except Invalid as error:
        where = f" That is on {machine}; --workspace names a folder there." if (machine := chosen_machine()) else ""
        raise Invalid.field("workspace", error.cause + where) from None


def _conclude(client: Client, saved: list[tuple[Automation, int]], enable: _Test, as_json: bool) -> None:
    """Tests and enables if asked, and reports. Each automation comes with the revision that it had before."""
    results = []
    for index, (automation, before) in enumerate(saved):
        test: dict[str, Any] = {}
        if not as_json:
            what = "Created" if not before else "No change to" if before == automation["revision"] else "Updated"
            say(f"{chr(10) if index else ''}{what} {automation['name']}.")
        if enable:
            automation, test = test_and_enable(client, automation, as_json=as_json, **enable)
        results.append({**automation, **test})
        if not as_json:
            show_automation(automation)
            hint_to_enable(automation)
    if as_json:
        print_json(results[0] if len(results) == 1 else results)
    if enable and not all(result["enabled"] or result["terminated"] for result in results):
        sys.exit(1)


@click.command("add", context_settings={"allow_extra_args": True})
@click.argument("name")
@click.option("--project", is_flag=True, help="Keep it as a file in the project's .rota folder.")
@definition_flags
@enable_options
@json_option
def add_command(name: str, project: bool, enable: _Test, as_json: bool, **flags: Any) -> None:
    """Create an automation.

    It starts disabled, unless it is a reminder or a one-shot.
    """
    keys = given_keys(flags)
    if stray := click.get_current_context().args:
        raise click.UsageError(
            f"{stray[0]!r} has no flag before it. Say what to do with --prompt, --command or --notify, "
            "and put quotes around a value that has spaces or a *."
        )
    if not keys and name.endswith((".yaml", ".yml")):
        raise click.UsageError(f"NAME is a name, not a file. Did you mean `rota apply {shlex.quote(name)}`?")
    client = connect()
    created = client.create(
        {**keys, "name": name, "workspace": _workspace_id(client, keys.get("workspace"))},
        "project" if project else "workspace",
    )
    root, has_paths = created["workspace_path"], keys.keys() & {"command", "check", "watch"}
    if has_paths and "workspace" not in keys and current_folder().startswith(f"{root}/"):
        say(f"Its paths start from {root}, not from this folder. `--workspace .` changes that.", err=True)
    _conclude(client, [(created, 0)], enable, as_json)


@click.command("edit")
@name_argument
@click.option("--name", "new_name", metavar="TEXT", help="Rename it.")
@definition_flags
@click.option("--unset", multiple=True, metavar="KEY", help="Remove a key. Can be repeated.")
@click.option("--expected-revision", type=int, help="Refuse unless it is at this revision.")
@enable_options
@user_option
@json_option
def edit_command(
    name: str,
    new_name: str | None,
    unset: list[str],
    expected_revision: int | None,
    enable: _Test,
    as_json: bool,
    **flags: Any,
) -> None:
    """Change an automation, by flags or in your editor.

    A change to what it does pauses it until it is tested again.
    """
    client = connect()
    automation = client.automation(name)
    revision = automation["revision"] if expected_revision is None else expected_revision
    changes = dict.fromkeys(map(snake, unset)) | given_keys({**flags, "name": new_name})
    if changes.get("workspace"):
        changes["workspace"] = _workspace_id(client, changes["workspace"])
    edited = (
        client.change(automation["id"], revision, changes) if changes else _edit_by_hand(client, automation, revision)
    )
    _conclude(client, [(edited, revision)], enable, as_json)


def _edit_by_hand(client: Client, automation: Automation, revision: int) -> Automation:
    from rota.core import yaml_text

    require_editor("Give the keys to change as flags, such as --every 10m")
    text = click.edit(yaml_text.write([written_in(automation)]), extension=".yaml", require_save=False) or ""
    try:
        documents = yaml_text.read(text.encode(), "your edit")
        if len(documents) != 1:
            raise Invalid("The edit must hold one automation. To delete it, use `rota rm`.")
        with documents[0].locating():
            return client.replace(automation["id"], revision, _body(client, documents[0].data, automation))
    except RotaError as error:
        import tempfile

        with tempfile.NamedTemporaryFile("w", prefix="rota-", suffix=".yaml", delete=False) as kept:
            kept.write(text)
        raise type(error)(
            f"{error.message}\nWhat you typed is in {kept.name}; mend it, then `rota apply` it."
        ) from None


def _body(client: Client, data: Any, present: Automation | None = None) -> dict[str, Any]:
    definition = checked(Definition, data)
    if present and "owner" in present and definition.workspace == present["workspace_path"]:
        workspace = present["workspace"]  # it may be another's, and registering the path would give one's own
    else:
        workspace = _workspace_id(client, definition.workspace)
    return {**plain_keys(data), "name": definition.name, "workspace": workspace}


def _save(client: Client, body: dict[str, Any]) -> tuple[Automation, int]:
    try:
        present = client.automation(body["name"], workspace=body["workspace"])
    except NotFound:
        return client.create(body), 0
    return client.replace(present["id"], present["revision"], body), present["revision"]


@click.command("apply")
@click.argument("file", type=click.File("rb"))
@enable_options
@json_option
def apply_command(file: BinaryIO, enable: _Test, as_json: bool) -> None:
    """Create or update automations from a YAML file.

    FILE holds one, or several with `---` between them; `-` reads standard input.
    """
    from rota.core import yaml_text

    documents = yaml_text.read(file.read(limits.YAML_BYTES + 1), file.name)
    if not documents:
        raise Invalid(f"{file.name} holds no automation.")
    client, bodies, saved = connect(), {}, []
    for document in documents:  # every one is read before any is saved
        with document.locating():
            body = _body(client, document.data)
            if (key := (body["workspace"], body["name"].casefold())) in bodies:
                raise Invalid.field("name", f"{body['name']!r} is in this file twice")
        bodies[key] = body
    for document, body in zip(documents, bodies.values(), strict=True):
        try:
            with document.locating():
                saved.append(_save(client, body))
        except RotaError as error:
            if saved:
                error.message += f"\nSaved before this: {', '.join(automation['name'] for automation, _ in saved)}."
            raise
    _conclude(client, saved, enable, as_json)


@click.command("export")
@click.argument("name", required=False, shell_complete=complete_name)
@user_option
@json_option
def export_command(name: str | None, as_json: bool) -> None:
    """Print an automation, or all of yours, as YAML for `rota apply`."""
    from rota.core import yaml_text

    client = connect()
    found = [client.automation(name)] if name else client.all_automations()
    if not name and not client.user and any("owner" in automation for automation in found):
        me = PeopleClient(client).account()["name"]  # applied, other people's would become one's own
        found = [automation for automation in found if automation["owner"] == me]
    written = [written_in(automation) for automation in found]
    if as_json:
        print_json(written[0] if name else written)
    elif written:
        click.echo(yaml_text.write(written), nl=False)
