"""Commands for what an admin gives people: shared workspaces, and budgets."""

import os

import click

from rota.cli.aiming import aimed
from rota.cli.common import chosen_machine, connect, daemon_path, json_option
from rota.cli.terminal import answer, print_json, say, table, with_owner
from rota.client.allowances import AllowancesClient
from rota.core.errors import NotFound
from rota.core.people_views import Share
from rota.core.usage import dollars


def _state(share: Share) -> str:
    return f"{share['path']} is shared with {', '.join(share['users']) or 'nobody'}."


@click.command("share")
@click.argument("folder")
@click.argument("users", metavar="USER...", nargs=-1, required=True)
@json_option
def share_command(folder: str, users: tuple[str, ...], as_json: bool) -> None:
    """Let people work in a folder of yours.

    They can read and change all of its files. Each person's automations and runs there stay their own.
    Once a Member can write there, everyone's runs there are sandboxed.
    """
    client = connect()
    share = AllowancesClient(client).share(client.register_workspace(daemon_path(folder))["id"], users)
    if as_json:
        print_json(share)
    else:
        say(_state(share))
        say(
            "Where a Member can write, your own runs are sandboxed too. `network: true` lets one out.",
            err=True,
            dim=True,
        )


@click.command("unshare")
@click.argument("folder")
@click.argument("user")
@json_option
def unshare_command(folder: str, user: str, as_json: bool) -> None:
    """Take a folder back from someone, and pause what they ran in it."""
    client, path = AllowancesClient(connect()), daemon_path(folder)
    # By what is shared, not by registering the folder: it may be gone, or another admin's.
    paths = {path} if chosen_machine() else {path, os.path.realpath(path)}
    found = [
        share for share in client.shares() if share["path"] in paths and user.lower() in map(str.lower, share["users"])
    ]
    if not found:
        raise NotFound(f"{path} is not shared with {user}. `rota shares` lists what is.")
    *_, share = [client.unshare(share["workspace"], user) for share in found]
    answer(as_json, share, _state(share))


@click.command("shares")
@json_option
def shares_command(as_json: bool) -> None:
    """List the shared folders, and who has each."""
    shares = AllowancesClient(connect()).shares()
    if as_json:
        print_json(shares)
    elif not shares:
        say(f"Nothing is shared. Try: {aimed('rota share FOLDER USER')}")
    else:
        table(
            *with_owner(
                ["FOLDER", "SHARED WITH"], [[each["path"], ", ".join(each["users"])] for each in shares], shares
            )
        )


def _use(spent: int, most: int | None) -> str:
    return dollars(spent) + ("" if most is None else f" of {dollars(most)}")


@click.command("budget")
@click.argument("user", required=False)
@click.option("--day", metavar="DOLLARS", help="For all of their automations together; `none` lifts it.")
@click.option("--month", metavar="DOLLARS", help="The same for a calendar month.")
@json_option
def budget_command(user: str | None, day: str | None, month: str | None, as_json: bool) -> None:
    """Show what people have spent, or set someone's budget."""
    client = AllowancesClient(connect())
    given = {span: amount for span, amount in (("day", day), ("month", month)) if amount is not None}
    if not given:
        budgets = [each for each in client.budgets() if not user or each["user"].lower() == user.lower()]
        if not budgets:
            raise NotFound(f"There is no user {user!r} whose budget you can see.")
    elif user:
        changes = {span: None if amount.lower() == "none" else amount for span, amount in given.items()}
        budgets = [client.change_budget(user, changes)]
    else:
        raise click.UsageError("Name the user whose budget this is.")
    if as_json:
        print_json(budgets[0] if user else budgets)
        return
    rows = [
        [
            each["user"],
            _use(each["today_micros"], each["day_micros"]),
            _use(each["this_month_micros"], each["month_micros"]),
        ]
        for each in budgets
    ]
    table(["USER", "TODAY", "THIS MONTH"], rows)
