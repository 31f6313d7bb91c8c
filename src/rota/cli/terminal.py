"""Writing to a terminal. Names, answers and logs are other people's text, so no escape code gets through."""

import json
import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence

import click
import orjson

from rota.cli.aiming import with_aimed_commands

_CONTROLS = re.compile("\x1b\\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = {
    **dict.fromkeys(("completed", "enabled", "ok"), "green"),
    **dict.fromkeys(("failed", "timed_out", "unknown", "unreadable", "degraded", "problem"), "red"),
    **dict.fromkeys(("slow", "down", "untrusted", "rejected", "incompatible"), "red"),
    **dict.fromkeys(("paused", "untested", "cancelled", "cancelling", "warning", "attention"), "yellow"),
    **dict.fromkeys(("queued", "starting", "running"), "cyan"),
}
_OWN_WORDS = {"Error", "Problem", "Problems", "Warning", "Waiting", "Over budget", "Delivery", "Draft", "Steps"}


class State(str):
    """A cell that is coloured by its first word."""


def plain(text: str) -> str:
    return _CONTROLS.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


def say(text: str = "", *, err: bool = False, dim: bool = False) -> None:
    """Rota's own words."""
    quote(with_aimed_commands(text), err=err, dim=dim)


def quote(text: str, *, err: bool = False, dim: bool = False, nl: bool = True) -> None:
    """An answer, a log or a file, word for word."""
    click.secho(plain(text), err=err, dim=dim or None, nl=nl)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2) if sys.stdout.isatty() else orjson.dumps(value))


def answer(as_json: bool, value: object, words: str) -> None:
    """A command's result: for a program, or for a person."""
    if as_json:
        print_json(value)
    else:
        say(words)


def _coloured(cell: str, shown: str) -> str:
    return click.style(shown, fg=_COLOURS.get(cell.partition(" ")[0])) if isinstance(cell, State) else shown


def fields(pairs: Iterable[tuple[str, str | None]]) -> None:
    """Labelled values. Those with no value are left out."""
    given = [(label, value) for label, value in pairs if value]
    width = max(len(label) for label, _ in given) + 2
    for label, value in given:
        text = plain(with_aimed_commands(value) if label in _OWN_WORDS else value)
        click.echo(click.style(label.ljust(width), dim=True) + _coloured(value, text.replace("\n", "\n" + " " * width)))


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """One line a row. On a terminal the last column gets what room is left, and goes below if that is too little."""
    from rich.cells import cell_len, set_cell_size

    cells = [list(headings), *([" ".join(plain(cell[:500]).split()) for cell in row] for row in rows)]
    widths = [max(cell_len(row[column]) for row in cells) + 2 for column in range(len(headings) - 1)]
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else sum(widths) + 120
    below = columns - sum(widths) < min(24, max(cell_len(row[-1]) for row in cells))
    room, lines = columns - 4 if below else columns - sum(widths), []
    for source, row in zip([headings, *rows], cells, strict=True):
        padded = [
            _coloured(cell, set_cell_size(text, width)) for cell, text, width in zip(source, row, widths, strict=False)
        ]
        last = row[-1] if cell_len(row[-1]) <= room else set_cell_size(row[-1], room - 1) + "…"
        if below:
            last = f"\n    {last}" if last and source is not headings else ""
        lines.append(("".join(padded) + last).rstrip())
    click.echo("\n".join([click.style(lines[0], dim=True), *lines[1:]]))


def with_owner(
    header: list[str], rows: Sequence[Sequence[str]], views: Sequence[Mapping[str, object]]
) -> tuple[list[str], list[list[str]]]:
    """A second column, for one who is shown several people's things."""
    if not any("owner" in view for view in views):
        return header, [list(row) for row in rows]
    owned = [[row[0], str(view.get("owner", "")), *row[1:]] for row, view in zip(rows, views, strict=True)]
    return [header[0], "OWNER", *header[1:]], owned
