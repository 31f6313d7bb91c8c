"""The commands of `rota library` for packs."""

import os
from collections.abc import Callable
from typing import Any

import click

from rota.cli.asking import confirm, should_ask, yes_option
from rota.cli.common import chosen_machine, connect, daemon_path, json_option
from rota.cli.library_items import show_diff
from rota.cli.terminal import answer, fields, print_json, say, table
from rota.client.library import LibraryClient
from rota.core.library_views import PackOffer


def _options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        json_option,
        click.option("--dry-run", is_flag=True, help="Show what it holds, and install nothing."),
        yes_option,
        click.option("--diff", is_flag=True, help="Show the text of every file that is new or changed."),
        click.option("--ref", help="A branch or tag."),
    ):
        command = option(command)
    return command


@click.command("install")
@click.argument("git_url")
@click.option("--name", metavar="PUBLISHER/NAME", help="Default: from its pack.yaml, or else the URL.")
@_options
def install(git_url: str, name: str | None, ref: str | None, **flags: bool) -> None:
    """Show what a pack holds, and install exactly that commit."""
    library = LibraryClient(connect())
    is_folder = git_url.startswith((".", "~")) if chosen_machine() else os.path.isdir(git_url)
    _take(library, library.offer(daemon_path(git_url) if is_folder else git_url, ref, name), **flags)


@click.command("update")
@click.argument("pack")
@_options
def update(pack: str, ref: str | None, **flags: bool) -> None:
    """Show what has changed at a pack's source, and install that."""
    library = LibraryClient(connect())
    _take(library, library.offer_update(pack, ref), **flags | {"diff": True})


def _show(offer: PackOffer, diff: bool) -> None:
    pack, present = offer["pack"], offer["installed"]
    fields(
        [
            ("Pack", pack["name"]),
            ("About", pack["description"]),
            ("Version", pack["version"] + (f" (now {present['version']})" if present else "")),
            ("Source", pack["source"]),
            ("Commit", pack["commit"]),
        ]
    )
    for item in offer["items"]:
        say(f"\n{item['kind']} {item['name']}: {' '.join((item['description'] or '').split())}")
        for note in item["notes"]:
            say(f"  {note}")
    say()
    show_diff(offer["diff"]) if diff else say("--dry-run --diff shows the text of its files.", dim=True)


def _take(library: LibraryClient, offer: PackOffer, diff: bool, yes: bool, dry_run: bool, as_json: bool) -> None:
    pack, present = offer["pack"], offer["installed"]
    if present and (present["commit"], present["ref"]) == (pack["commit"], pack["ref"]):
        answer(as_json, offer, f"{pack['name']} is up to date, at {pack['version']}.")
        return
    asks = should_ask(yes) and not dry_run
    if asks and as_json:
        raise click.UsageError("With --json, give --yes or --dry-run.")
    if not as_json:
        _show(offer, diff)
    if asks:
        confirm(f"Install {pack['name']}?")
    if not dry_run:
        offer["installed"] = library.install(pack["source"], pack["commit"], pack["ref"], pack["name"])
    if as_json:
        print_json(offer)
    elif not dry_run:
        say(f"Installed {pack['name']} {pack['version']}.")


@click.command("uninstall")
@click.argument("pack")
@json_option
def uninstall(pack: str, as_json: bool) -> None:
    """Remove a pack. Your copies of its items stay."""
    gone = LibraryClient(connect()).uninstall(pack)
    answer(as_json, gone, f"Removed {gone['name']}, which came from {gone['source']}.")


@click.command("packs")
@json_option
def listing(as_json: bool) -> None:
    """List the installed packs."""
    packs = LibraryClient(connect()).packs()
    if as_json:
        print_json(packs)
    elif not packs:
        say("No packs. `rota library install GIT_URL` brings one in.")
    else:
        rows = [[p["name"], p["version"], p["commit"][:12], str(len(p["items"])), p["source"]] for p in packs]
        table(["NAME", "VERSION", "COMMIT", "ITEMS", "SOURCE"], rows)
