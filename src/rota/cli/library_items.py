"""What the library's commands share: finding the item that a person names, and printing it."""

import contextlib
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, get_args

import click

from rota.cli.common import connect, project_with
from rota.cli.showing import input_lines
from rota.cli.terminal import State, fields, plain, print_json, say
from rota.client import Client
from rota.client.library import LibraryClient
from rota.core.errors import Conflict, Invalid, NotFound, RotaError
from rota.core.library_views import ItemDetail, ItemRef, LibraryItem, place_of, ref_of
from rota.core.views import ItemKind

F = TypeVar("F", bound=Callable[..., Any])
KINDS = click.Choice(get_args(ItemKind), case_sensitive=False)


def project_here(client: Client) -> str | None:
    """Only a project that can have items is registered for this."""
    with contextlib.suppress(FileNotFoundError, Invalid):
        if project := project_with(".rota"):
            return client.register_workspace(project)["id"]
    return None


def complete_item(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    with contextlib.suppress(RotaError):
        items = LibraryClient(client := connect(ctx)).items(project_here(client))
        return sorted({item["name"] for item in items if item["name"].startswith(start)})
    return []


scope_option = click.option("--scope", metavar="SCOPE", help="A scope, or a pack's name. Default: the nearest.")


def item_arguments(command: F) -> F:
    return click.argument("name", shell_complete=complete_item)(scope_option(command))


def _is_called(item: LibraryItem, name: str) -> bool:
    person, slash, bare = name.rpartition("/")
    bare = bare.replace("-", "_") if item["kind"] == "tool" else bare
    if slash:
        return (item["owner"] or "").lower() == person.lower() and item["name"].rpartition("/")[2] == bare
    return item["name"] == bare


def find(client: Client, name: str, scope: str | None, prefer: str | None = None) -> ItemRef:
    """`name` is like `word_count` or, if several kinds have it, like `tool:word_count`.

    Of several with that name it means the nearest, or the one in the scope that is preferred.
    """
    kind, _, bare = name.partition(":") if name.partition(":")[0] in KINDS.choices else ("", "", name)
    workspace = project_here(client)
    items = partial(LibraryClient(client).items, workspace, kind or None)
    found = [
        item
        for item in items(name=bare)
        if _is_called(item, bare) and (not scope or scope.lower() in (item["scope"], item["pack"]))
    ]
    found = [item for item in found if item["scope"] == prefer] or found
    if not found:
        import difflib

        near = [] if scope else difflib.get_close_matches(bare, [item["name"] for item in items()], 1)
        hint = f"Did you mean {near[0]!r}?" if near else "`rota library list` shows them."
        raise NotFound(f"There is no {kind or 'item'} {bare!r}{f' in {scope}' if scope else ''}. {hint}")
    if len(keys := sorted({f"{item['kind']}:{item['name']}" for item in found})) > 1:
        raise Conflict(f"{name!r} is the name of several kinds of item. Say which: {' or '.join(keys)}.")
    return ref_of(found[0], workspace)


def state_of(item: LibraryItem) -> State:
    if item["shadowed_by"]:
        return State(f"shadowed by {item['shadowed_by']}")
    return State(item["state"] + (f", shadows {', '.join(item['shadows'])}" if item["shadows"] else ""))


def show_item(item: ItemDetail) -> None:
    fields(
        [
            (item["kind"].capitalize(), item["name"]),
            ("About", item["description"]),
            ("Scope", place_of(item)),
            ("State", state_of(item)),
            ("Status", item["status"]),
            ("Author", item["author"]),
            ("Version", item["version"]),
            ("Tier", item["tier"]),
            ("Inputs", input_lines(item["inputs"])),
            ("Folder", item["folder"]),
            ("Draft", "open; `rota library chat` shows it" if item["has_draft"] else None),
            ("Problems", "\n".join(item["problems"])),
        ]
    )


def show_saved(item: ItemDetail, as_json: bool) -> None:
    """Exits 1 if a check finds problems in it."""
    print_json(item) if as_json else show_item(item)
    if item["problems"]:
        say("It is saved, but has problems.", err=True)
        sys.exit(1)


def show_diff(diff: str) -> None:
    colours = {"+": "green", "-": "red", "@": "cyan"}
    click.echo("\n".join(click.style(line, fg=colours.get(line[:1])) for line in plain(diff).split("\n")))
