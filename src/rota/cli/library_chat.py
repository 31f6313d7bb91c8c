"""`rota library chat`: has Pi change an item, as a draft."""

import sys

import click

from rota.cli.common import connect, json_option
from rota.cli.following import follow
from rota.cli.library_items import find, item_arguments, show_diff, show_saved
from rota.cli.terminal import answer, print_json, quote, say
from rota.client import Client
from rota.client.library import LibraryClient
from rota.core import phrases
from rota.core.library_views import Chat, ItemRef
from rota.core.usage import dollars


@click.command("chat")
@item_arguments
@click.argument("message", required=False)
@click.option("--model", help="An exact provider/model-id. It is kept for the later turns.")
@click.option("--accept", is_flag=True, help="Write the draft's changes to the item.")
@click.option("--discard", is_flag=True, help="Throw the draft away.")
@json_option
def chat(
    name: str, scope: str | None, message: str | None, model: str | None, accept: bool, discard: bool, as_json: bool
) -> None:
    """Have Pi change a draft copy of an item, and show the diff.

    With no MESSAGE, it is a conversation on a terminal, and elsewhere shows the draft. The item changes only when you
    accept.
    """
    if sum((message is not None, accept, discard)) > 1:
        raise click.UsageError("Give one of a message, --accept and --discard. Read the diff before you accept it.")
    library = LibraryClient(client := connect())
    ref = find(client, name, scope)
    if discard:
        now = library.discard(ref)
        answer(as_json, now, "The draft is discarded.")
        return
    now = library.chat(ref) if message is None else _turn(client, ref, message, model, as_json)
    if not as_json:
        _show(now, whole=message is None)
    elif not accept:
        print_json(now)
    if accept:
        show_saved(library.accept(ref, now["digest"]), as_json)
    elif message is None and sys.stdin.isatty() and not as_json:
        _converse(client, ref, now, model)
    elif not as_json and now["diff"]:
        say(f"\n`rota library chat {name} --accept` keeps this, and --discard drops it.", err=True)
    if message is not None and (run := now["turns"][-1]["run"])["status"] != "completed":
        say(f"Run {run['id']} ended {phrases.outcome(run)}.", err=True)
        sys.exit(1)


def _turn(client: Client, ref: ItemRef, message: str, model: str | None, as_json: bool) -> Chat:
    library = LibraryClient(client)
    follow(client, library.say(ref, message, model)["run"], as_json=as_json)
    return library.chat(ref)


def _show(now: Chat, whole: bool) -> None:
    for turn in now["turns"][0 if whole else -1 :]:
        run = turn["run"]
        if whole:
            quote(f"> {turn['message']}")
        quote("\n".join(filter(None, (run["output"], run["error"]))))
        say(f"Run {run['id']}: {phrases.outcome(run)}, cost {dollars(run['usage']['cost_micros'])}\n", dim=True)
    show_diff(now["diff"]) if now["diff"] else say("There are no changes yet.")
    for problem in now["problems"]:
        say(f"Problem: {problem}")


def _converse(client: Client, ref: ItemRef, now: Chat, model: str | None) -> None:
    library = LibraryClient(client)
    say("\nSay what you want. /accept keeps the changes, /discard drops them, and an empty line leaves.", dim=True)
    while message := click.prompt("", "", show_default=False, prompt_suffix="> ").strip():
        if message == "/accept":
            show_saved(library.accept(ref, now["digest"]), as_json=False)
            return
        if message == "/discard":
            library.discard(ref)
            say("The draft is discarded.")
            return
        _show(now := _turn(client, ref, message, model, as_json=False), whole=False)
