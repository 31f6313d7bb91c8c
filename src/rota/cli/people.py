"""Commands for people."""

import click

from rota.cli.asking import confirm, should_ask, yes_option
from rota.cli.common import connect, json_option
from rota.cli.showing import local
from rota.cli.terminal import State, answer, fields, print_json, say, table
from rota.client.people import PeopleClient
from rota.core.people_views import Link, User
from rota.core.policy import ROLES


def _terms(link: Link) -> str:
    return f"The link sets {link['user']}'s password. It works once, until {local(link['expires_at'])}"


def _state(user: User) -> State:
    is_new = user["home"] and not user["last_seen_at"]  # the first user has no home, and needs no invitation
    return State("disabled" if user["disabled"] else "new" if is_new else "enabled")


@click.group("user")
def user_command() -> None:
    """Add people, and manage them."""


@user_command.command("add")
@click.argument("name")
@click.option("--role", default="member", show_default=True, help=f"One of {', '.join(ROLES)}.")
@json_option
def add_user(name: str, role: str, as_json: bool) -> None:
    """Add a person, with a home, an invitation link and an API token.

    Give them the link for the dashboard, or the token for the command line. Using the link revokes the token.
    Unless a Super Admin made it, the token also ends when the link does.
    """
    people = PeopleClient(connect())
    user = people.add(name, role)
    if as_json:
        print_json(user)
        return
    say(f"Added {user['name']} as {user['role']}.")
    fields([("Home", user["home"]), ("Invitation", user["invitation"]["url"]), ("API token", user["token"])])
    say(f"{_terms(user['invitation'])}, and revokes this token.", dim=True)
    if people.account()["role"] != "super_admin":
        say("As you have seen the token, it ends then in any case.", dim=True)


@user_command.command("list")
@json_option
def list_users(as_json: bool) -> None:
    """List the people, with their roles."""
    users = PeopleClient(connect()).users()
    rows = [[user["name"], user["role"], _state(user), local(user["last_seen_at"])] for user in users]
    print_json(users) if as_json else table(["NAME", "ROLE", "STATE", "LAST SEEN"], rows)


@user_command.command("invite")
@click.argument("name")
@json_option
def invite_user(name: str, as_json: bool) -> None:
    """Print a link that sets or resets their password.

    For an account that is in use, this needs a Super Admin.
    """
    link = PeopleClient(connect()).invite(name)
    if as_json:
        print_json(link)
    else:
        say(link["url"])
        say(f"{_terms(link)}, and revokes their tokens and sessions.", dim=True, err=True)


@user_command.command("role")
@click.argument("name")
@click.argument("role")
@json_option
def set_role(name: str, role: str, as_json: bool) -> None:
    """Give them another role, no higher than your own."""
    user = PeopleClient(connect()).set_role(name, role)
    answer(as_json, user, f"The role of {user['name']} is now {user['role']}.")


@user_command.command("disable")
@click.argument("name")
@json_option
def disable_user(name: str, as_json: bool) -> None:
    """End their access, and pause their automations."""
    user = PeopleClient(connect()).disable(name)
    answer(as_json, user, f"Disabled {user['name']}, and paused their automations.")


@user_command.command("rm")
@click.argument("name")
@yes_option
@json_option
def remove_user(name: str, yes: bool, as_json: bool) -> None:
    """Remove them for good, with their automations and secrets.

    Their files and their history stay, so the name cannot be used again. This needs a Super Admin.
    """
    if should_ask(yes):
        confirm(f"Remove {name} for good, and delete their automations and secrets?")
    user = PeopleClient(connect()).remove(name)
    answer(as_json, user, f"Removed {user['name']}. Their history stays, and so do their files in {user['home']}.")


@user_command.command("enable")
@click.argument("name")
@json_option
def enable_user(name: str, as_json: bool) -> None:
    """Let them in again."""
    user = PeopleClient(connect()).enable(name)
    answer(as_json, user, f"Enabled {user['name']}. Their automations stay paused until they enable them.")
