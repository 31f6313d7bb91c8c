"""Commands for one's own password, tokens and sessions."""

import sys

import click

from rota.cli.asking import hidden_input
from rota.cli.common import connect, json_option
from rota.cli.showing import local
from rota.cli.terminal import answer, fields, print_json, say, table
from rota.client.people import PeopleClient
from rota.core.errors import Invalid
from rota.core.people_views import Credential

_user_option = click.option("--user", metavar="NAME", help="Another person's; this needs a Super Admin.")


def _list(credentials: list[Credential], noun: str, as_json: bool) -> None:
    rows = [
        [
            one["id"],
            one["scope"],
            local(one["used_at"]) or "never",
            local(one["expires_at"]) or "never",
            one["label"] + (" (this one)" if one["current"] else ""),
        ]
        for one in credentials
    ]
    if as_json:
        print_json(credentials)
    elif rows:
        table(["ID", "SCOPE", "USED", "EXPIRES", "LABEL"], rows)
    else:
        say(f"No {noun}.")


@click.group("account")
def account_command() -> None:
    """Manage your own password, API tokens and sessions."""


@account_command.command("show")
@json_option
def show_account(as_json: bool) -> None:
    """Show whom the daemon takes you for."""
    me = PeopleClient(connect()).account()
    print_json(me) if as_json else fields([("Name", me["name"]), ("Role", me["role"]), ("Home", me["home"])])


@account_command.command("password")
@json_option
def change_password(as_json: bool) -> None:
    """Change your password, and end your sessions.

    It is asked for. From standard input, give the present one on the first line, if there is one, and then the new.
    """
    people = PeopleClient(connect())
    has_one = people.account()["has_password"]
    if sys.stdin.isatty():
        current = hidden_input("Present password") if has_one else None
        new = click.prompt("New password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        lines = hidden_input("Password").replace("\r\n", "\n").split("\n")
        if len(lines) != 1 + has_one:
            raise Invalid("Give the present password and the new one, a line each." if has_one else "Give one line.")
        current, new = lines[0] if has_one else None, lines[-1]
    me = people.change_password(new, current)
    answer(as_json, me, f"Set the password of {me['name']}.")


@account_command.group("token")
def token_group() -> None:
    """Make, list and revoke API tokens."""


@token_group.command("add")
@click.argument("label")
@click.option("--scope", type=click.Choice(["full", "worker"]), default="full", help="`worker` is for `rota worker`.")
@click.option("--expires", metavar="DURATION", help="Like 90d. Default: never.")
@_user_option
@json_option
def add_token(label: str, scope: str, expires: str | None, user: str | None, as_json: bool) -> None:
    """Make an API token, and print it. It is never shown again."""
    made = PeopleClient(connect()).make_token(label, scope, expires, user)
    answer(as_json, made, made["token"])


@token_group.command("list")
@_user_option
@json_option
def list_tokens(user: str | None, as_json: bool) -> None:
    """List your API tokens."""
    _list(PeopleClient(connect()).tokens(user), "tokens", as_json)


@token_group.command("revoke")
@click.argument("id")
@json_option
def revoke_token(id: str, as_json: bool) -> None:
    """Revoke a token, and the sessions that were started with it."""
    token = PeopleClient(connect()).revoke_token(id)
    answer(as_json, token, f"Revoked the token {token['label']} of {token['user']}.")


@account_command.group("session")
def session_group() -> None:
    """List and end sign-ins to the dashboard."""


@session_group.command("list")
@_user_option
@json_option
def list_sessions(user: str | None, as_json: bool) -> None:
    """List the browsers that are signed in as you."""
    _list(PeopleClient(connect()).sessions(user), "sessions", as_json)


@session_group.command("end")
@click.argument("id")
@json_option
def end_session(id: str, as_json: bool) -> None:
    """Sign one of them out."""
    session = PeopleClient(connect()).end_session(id)
    answer(as_json, session, f"Ended the session of {session['user']}: {session['label']}.")
