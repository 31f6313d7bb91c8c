"""Getting an answer from a person: a yes, a secret, or text from their editor."""

import os
import sys

import click

from rota.core import limits
from rota.core.errors import Invalid

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask. With no terminal, it does not ask either.")


def should_ask(yes: bool) -> bool:
    return sys.stdin.isatty() and not yes


def confirm(question: str) -> None:
    """A no ends the command."""
    click.confirm(question, abort=True, err=True)


def hidden_input(what: str, exact: bool = False) -> str:
    """Not from an argument, which other users can read and the shell's history keeps."""
    if sys.stdin.isatty():
        return str(click.prompt(what, hide_input=True, err=True))
    try:
        text = sys.stdin.buffer.read(4 * limits.SECRET_CHARS + 8).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid("The input is not UTF-8 text.") from None
    return text if exact else text.removesuffix("\n").removesuffix("\r")


def require_editor(otherwise: str) -> None:
    """The default editor needs a terminal, and would hang a script."""
    if not (sys.stdin.isatty() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise click.UsageError(f"{otherwise}, or set EDITOR.")
