"""`rota library` and `rota task`."""

import os
import sys
from typing import BinaryIO, get_args

import click

from rota.cli import library_chat, library_review, packs
from rota.cli.asking import confirm, require_editor, should_ask, yes_option
from rota.cli.common import connect, input_option, json_option, workspace_at
from rota.cli.following import follow, report
from rota.cli.library_items import (
    KINDS,
    complete_item,
    find,
    item_arguments,
    project_here,
    scope_option,
    show_item,
    show_saved,
    state_of,
)
from rota.cli.terminal import answer, print_json, quote, say, table
from rota.client.library import LibraryClient
from rota.core import limits, phrases
from rota.core.errors import Invalid, RotaError
from rota.core.library_views import Checked, ItemDetail, ItemRef, OwnScope, place_of
from rota.core.pasted import with_line_feeds


@click.group(
    "library",
    commands=[library_chat.chat, packs.install, packs.update, packs.uninstall, packs.listing, *library_review.COMMANDS],
)
def library_command() -> None:
    """Write, check and share skills, tools, tasks and workflows.

    Where several kinds have one name, write it like tool:NAME.
    """


@library_command.command("list")
@click.option("--kind", type=KINDS, help="Only this kind.")
@click.option("--search", metavar="WORDS", help="Only those with these words in the name, description or author.")
@json_option
def listing(kind: str | None, search: str | None, as_json: bool) -> None:
    """List the items that this project sees, with those that are shadowed, untrusted or broken."""
    client = connect()
    items = LibraryClient(client).items(project_here(client), kind, search)
    if as_json:
        print_json(items)
    elif not items:
        say("No items. `rota library new` makes one.")
    else:
        rows = [
            [i["name"], i["kind"], place_of(i), state_of(i), i["author"] or "", i["description"] or ""] for i in items
        ]
        header = ["NAME", "KIND", "SCOPE", "STATE", "AUTHOR", "ABOUT"]
        if any(item["status"] for item in items):
            header.insert(4, "STATUS")
            for row, item in zip(rows, items, strict=True):
                row.insert(4, item["status"] or "")
        table(header, rows)
        for problem in filter(None, (item["problem"] for item in items)):
            say(problem, err=True)


@library_command.command("new")
@click.argument("kind", type=KINDS)
@click.argument("name")
@click.option("--scope", type=click.Choice(get_args(OwnScope), False), help="Default: global, or for a Member user.")
@click.option("--language", type=click.Choice(["python", "typescript", "bash"], False), help="Default: python.")
@click.option("--description", help="What it is for.")
@json_option
def new(kind: str, name: str, scope: str | None, language: str | None, description: str | None, as_json: bool) -> None:
    """Make an item from a starter that works as it is."""
    if language and kind != "tool":
        raise click.UsageError("Only a tool has a --language.")
    client = connect()
    workspace = workspace_at(client)["id"] if scope == "project" else project_here(client)
    keys = {"scope": scope, "workspace": workspace, "language": language, "description": description}
    show_saved(LibraryClient(client).create(kind, name, **keys), as_json)


@library_command.command("copy")
@item_arguments
@json_option
def copy(name: str, scope: str | None, as_json: bool) -> None:
    """Copy a shared item to your user scope, where it shadows the original for you."""
    client = connect()
    show_saved(LibraryClient(client).copy(find(client, name, scope)), as_json)


@library_command.command("show")
@item_arguments
@json_option
def show(name: str, scope: str | None, as_json: bool) -> None:
    """Show an item and its files."""
    client = connect()
    item = LibraryClient(client).show(find(client, name, scope))
    if as_json:
        print_json(item)
        return
    show_item(item)
    for file in item["files"]:
        say(f"\n--- {file['path']}{': ' + file['note'] if file['note'] else ''}", dim=True)
        if file["text"]:
            quote(file["text"].rstrip())


@library_command.command("edit")
@item_arguments
@click.argument("file", required=False)
@click.option("--from", "source", type=click.File("rb"), help="Take the text from this file; - is standard input.")
@click.option("--remove", is_flag=True, help="Remove FILE from the item.")
@json_option
def edit(name: str, scope: str | None, file: str | None, source: BinaryIO | None, remove: bool, as_json: bool) -> None:
    """Edit or add one of an item's files, in your editor. Default: its main file.

    Editing a built-in item, or a pack's, makes a global copy, or for a Member a user one.
    """
    if remove and (source or not file):
        raise click.UsageError("--remove takes a FILE, and no --from.")
    library = LibraryClient(client := connect())
    ref = find(client, name, scope)
    file = file and file.removeprefix("./")
    item = library.show(ref, file)
    if not (file := file or next((each["path"] for each in item["files"]), None)):
        raise click.UsageError("The item has no files. Give the FILE to write.")
    if remove or source:
        saved = library.edit(ref, item["digest"], {file: _text_in(source) if source else None})
    else:
        saved = _edit_by_hand(library, ref, item, file)
    if saved["scope"] != item["scope"]:
        say(f"The {place_of(item)} {item['kind']} is unchanged. Your edit is in a {saved['scope']} copy.", err=True)
    show_saved(saved, as_json)


def _text_in(source: BinaryIO) -> str:
    content = source.read(limits.BODY_BYTES)
    if source.read(1):
        raise Invalid(f"{source.name} is too large; the limit is {limits.ITEM_FILE_CHARS:,} characters.")
    try:
        return with_line_feeds(content.decode("utf-8-sig"))
    except UnicodeError:
        raise Invalid(f"{source.name} is not UTF-8 text; save it as UTF-8.") from None


def _edit_by_hand(library: LibraryClient, ref: ItemRef, item: ItemDetail, path: str) -> ItemDetail:
    import tempfile

    require_editor("Give the new text with --from")
    present = next((file for file in item["files"] if file["path"] == path), None)
    if present and present["note"]:
        raise Invalid(f"{path} is {present['note']}, so it cannot be edited here. It is in {item['folder']}.")
    before = (present["text"] or "" if present else "").replace("\r\n", "\n")
    with tempfile.NamedTemporaryFile(prefix="rota-", suffix=f"-{os.path.basename(path)}", delete=False) as copy:
        copy.write(before.encode())
    try:
        click.edit(filename=copy.name)
        with open(copy.name, "rb") as edited:
            text = _text_in(edited)
        saved = item if text == before else library.edit(ref, item["digest"], {path: text})
    except (RotaError, click.ClickException) as error:
        raise type(error)(f"{error.message}\nYour text is kept in {copy.name}.") from None
    os.unlink(copy.name)
    return saved


@library_command.command("check")
@click.argument("name", required=False, shell_complete=complete_item)
@scope_option
@json_option
def check(name: str | None, scope: str | None, as_json: bool) -> None:
    """Check one item, or all, without running any. Exits 1 if there is a problem."""
    library = LibraryClient(client := connect())
    if name:
        i = library.show(find(client, name, scope))
        results = [Checked(kind=i["kind"], name=i["name"], scope=i["scope"], pack=i["pack"], problems=i["problems"])]
    else:
        results = [each for each in library.check(project_here(client)) if scope in (None, each["scope"], each["pack"])]
        if scope and not results:
            raise Invalid(f"There are no items in {scope!r}. `rota library list` shows the scopes.")
    bad = [result for result in results if result["problems"]]
    if as_json:
        print_json(results)
    else:
        for result in bad:
            for problem in result["problems"]:
                say(f"{result['kind']}:{result['name']} ({place_of(result)}): {problem}")
        say(f"{phrases.count(len(results), 'item')} checked; {len(bad) or 'none'} with problems.")
    if bad:
        sys.exit(1)


@library_command.command("rm")
@item_arguments
@yes_option
@json_option
def remove(name: str, scope: str | None, yes: bool, as_json: bool) -> None:
    """Delete an item's folder. One that it shadowed is used again."""
    client = connect()
    ref = find(client, name, scope)
    if should_ask(yes):
        confirm(f"Delete the {ref.scope} {ref.kind} {ref.name!r}, with its files?")
    item = LibraryClient(client).remove(ref)
    after = f" The {item['shadows'][0]} one is used now." if item["shadows"] else ""
    answer(as_json, item, f"Removed the {item['scope']} {item['kind']} {item['name']}.{after}")


@click.group("task")
def task_command() -> None:
    """Run a library task or workflow."""


@task_command.command("run")
@click.argument("name", shell_complete=complete_item)
@input_option
@click.option("--model", help="An exact provider/model-id. It is kept for later runs in this project.")
@click.option("--no-wait", is_flag=True, help="Print the queued run, and leave.")
@json_option
def run(name: str, inputs: dict[str, str], model: str | None, no_wait: bool, as_json: bool) -> None:
    """Run a task or workflow in this project, at the tier that it declares, and wait for it.

    It is a run of the automation task:NAME, which holds its history and budgets.
    """
    client = connect()
    workspace = workspace_at(client)["id"]
    queued = LibraryClient(client).run_task(name.rpartition(":")[2], workspace, inputs, model)
    report(queued if no_wait else follow(client, queued, as_json=as_json), as_json, "completed")
