"""Commands that sum up: the inbox and the totals."""

from typing import get_args

import click

from rota.cli.common import connect, json_option, user_option
from rota.cli.showing import local
from rota.cli.terminal import answer, fields, print_json, say, table, with_owner
from rota.core import limits, phrases
from rota.core.overview_views import Period
from rota.core.redact import shorten


@click.command("inbox")
@click.option("--unread", is_flag=True, help="Only those not yet marked as read.")
@click.option("--mark-read", is_flag=True, help="Mark those shown as read.")
@click.option("--limit", "-n", type=click.IntRange(1, limits.PAGE_ITEMS), default=50, show_default=True)
@user_option
@json_option
def inbox_command(unread: bool, mark_read: bool, limit: int, as_json: bool) -> None:
    """Show reminders and other notices, the newest first."""
    client = connect()
    notices = client.notices(unread, limit=limit)["items"]
    if as_json:
        print_json(notices)
    elif not notices:
        say("Nothing in the inbox.")
    else:
        for notice in notices:
            times = f", {notice['count']} times" if notice["count"] > 1 else ""
            say(
                f"{' ' if notice['read'] else '•'} {local(notice['created_at'])}  "
                f"{notice['title']}{times}  ({notice['id']})"
            )
            if notice["body"]:
                say("    " + shorten(notice["body"], 1_000).replace("\n", "\n    "))
            for delivery in notice["deliveries"]:
                say(f"    {phrases.delivery(delivery)}", dim=True)
    if mark_read:
        client.mark_read([notice["id"] for notice in notices])


@click.command("resend")
@click.argument("id", metavar="NOTICE_OR_RUN")
@json_option
def resend_command(id: str, as_json: bool) -> None:
    """Send a notice, or a run's notices, again. Nothing is rerun."""
    deliveries = connect().resend(id)
    names = ", ".join(
        dict.fromkeys(delivery["destination"] for delivery in deliveries if delivery["status"] == "pending")
    )
    answer(as_json, deliveries, f"Sending to {names}. `rota inbox` shows how it goes.")


@click.command("stats")
@click.option("--period", type=click.Choice(get_args(Period), case_sensitive=False), default="all", show_default=True)
@user_option
@json_option
def stats_command(period: Period, as_json: bool) -> None:
    """Show totals: runs, time, tokens and cost."""
    stats = connect().stats(period=period)
    if as_json:
        print_json(stats)
        return
    took = (
        stats["median_ms"] is not None
        and f"median {phrases.duration(stats['median_ms'])}, p95 {phrases.duration(stats['p95_ms'])}"
    )
    fields(
        [
            ("Automations", f"{stats['automations']:,}, of which {stats['enabled']:,} enabled"),
            (
                "Runs",
                f"{stats['runs']:,}: {stats['completed']:,} completed, "
                f"{stats['failed']:,} went wrong, {stats['skipped']:,} skipped",
            ),
            ("Now", f"{stats['active']:,} active, {stats['needs_attention']:,} needing attention"),
            ("Duration", took or None),
            ("Tokens", phrases.total_tokens(stats)),
            ("Cost", phrases.total_cost(stats)),
        ]
    )
    if stats["by_automation"]:
        say()
        rows = [
            [row["name"], f"{row['runs']:,}", phrases.total_tokens(row), phrases.total_cost(row)]
            for row in stats["by_automation"]
        ]
        table(*with_owner(["AUTOMATION", "RUNS", "TOKENS", "COST"], rows, stats["by_automation"]))
    say("\n" + phrases.USAGE_SCOPE, dim=True)
