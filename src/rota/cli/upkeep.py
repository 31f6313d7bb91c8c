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
@json_option
def backup_command(path: str | None, as_json: bool) -> None:
    """Back up everything in Rota's home, while the daemon runs.

    PATH is a new file, or a folder. Default: `backups` in Rota's home. The backup holds the key to the secrets and
    the owner's token, so keep it as you would those. A name that ends in .db gets the store alone, without them.
    """
    backup = connect().back_up(daemon_path(path) if path else None)
    answer(as_json, backup, f"Backed up to {backup['path']} ({backup['bytes'] / 1e6:,.1f} MB).")
    for file in backup["left_out"]:
        say(f"Left out: {file}", err=True)


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@json_option
def restore_command(file: Path, as_json: bool) -> None:
    """Put a backup back, while the daemon is down.

    What it replaces is kept under `backups`. Runs and slots that may have happened since the backup are not repeated.
    """
    from rota.app import restore

    if os.environ.get("ROTA_URL"):
        raise click.UsageError("ROTA_URL names a daemon elsewhere, and a restore works only on the home here.")
    home = Home.from_environment()
    aside = restore(home, file)
    if as_json:
        print_json({"home": str(home.root), "replaced": aside and str(aside)})
        return
    say(f"Restored {home.root}.{f' What was there is in {aside}.' if aside else ''}")
    say("Make sure that the old daemon is stopped. Then start this one, and read `rota inbox`.")


@click.command("prune")
@click.option("--older-than", required=True, metavar="DURATION", help="Such as 30d.")
@click.option("--dry-run", is_flag=True, help="Count them, and remove nothing.")
@json_option
def prune_command(older_than: str, dry_run: bool, as_json: bool) -> None:
    """Remove old runs, logs and sessions. Totals stay."""
    count = connect().prune(older_than, dry_run)
    answer(as_json, {"count": count}, f"{'Would remove' if dry_run else 'Removed'} {phrases.count(count, 'run')}.")
