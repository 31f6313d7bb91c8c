"""Commands that look after the store."""

import os
from pathlib import Path

import click

from rota.cli.common import connect, daemon_path, json_option
from rota.cli.terminal import answer, print_json, say
from rota.core import phrases
from rota.home import Home


@click.command("backup")
@click.argument("path", required=False, type=click.Path())
@click.option("--with-key", is_flag=True, help="Put the key in too, so that the file alone opens every secret.")
@json_option
def backup_command(path: str | None, with_key: bool, as_json: bool) -> None:
    """Back up everything in Rota's home, while the daemon runs.

    PATH is a new file, or a folder. Default: `backups` in Rota's home. A name that ends in .db gets the store alone.
    The key to the secrets is left out. It never changes, so keep one copy of it, apart from the backups.
    """
    from rich.filesize import decimal

    backup = connect().back_up(daemon_path(path) if path else None, with_key)
    answer(as_json, backup, f"Backed up to {backup['path']} ({decimal(backup['bytes'])}).")
    if backup["key"] and not as_json:
        say(f"Its secrets open only with {backup['key']}. Keep a copy of that elsewhere, as in a password manager.")
    for file in backup["left_out"]:
        say(f"Left out: {file}", err=True)


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--key",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A copy of `secret.key` from the home that was backed up. Default: the one in this home.",
)
@click.option("--without-secrets", is_flag=True, help="Go on if the key is lost. Secrets must then be set again.")
@click.option("--keep-access", is_flag=True, help="Nothing was revoked since the backup, as in a planned move.")
@json_option
def restore_command(file: Path, key: Path | None, without_secrets: bool, keep_access: bool, as_json: bool) -> None:
    """Put a backup back, while the daemon is down.

    What it replaces is kept under `replaced`. Runs and slots that may have happened since the backup are not repeated.
    What was revoked since stays so. If the old store is not here to say what that was, all access ends.
    """
    from rota.app import restore

    if os.environ.get("ROTA_URL"):
        raise click.UsageError("ROTA_URL names a daemon elsewhere, and a restore works only on the home here.")
    home = Home.from_environment()
    aside, carried, locked = restore(home, file, key, without_secrets, keep_access)
    if as_json:
        print_json({"home": str(home.root), "replaced": aside and str(aside), "carried": carried, "locked": locked})
        return
    say(f"Restored {home.root}.{f' What was there is in {aside}.' if aside else ''}")
    if locked:
        say(f"Without their key, these must be set again: {', '.join(locked)}.")
    if carried:
        say("What was revoked, paused, spent and delivered since the backup still counts.")
    else:
        say("The old store is not here to tell what happened since the backup, so budgets do not count what was spent.")
    if not (carried or keep_access):
        say(
            "Nor is it known what was revoked. So all tokens, sessions and passwords end, other people are disabled, "
            "and webhooks are paused. If nothing was revoked, restore again with --keep-access."
        )
    say("Make sure that the old daemon is stopped. Then start this one, and read `rota inbox`.")


@click.command("prune")
@click.option("--older-than", required=True, metavar="DURATION", help="Such as 30d.")
@click.option("--dry-run", is_flag=True, help="Count them, and remove nothing.")
@json_option
def prune_command(older_than: str, dry_run: bool, as_json: bool) -> None:
    """Remove old runs, logs and sessions. Totals stay."""
    count = connect().prune(older_than, dry_run)
    answer(as_json, {"count": count}, f"{'Would remove' if dry_run else 'Removed'} {phrases.count(count, 'run')}.")
