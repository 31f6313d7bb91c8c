"""Commands for moving in from pi-schedule and pi-web."""

import shlex
import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import click

from rota.cli.aiming import aimed
from rota.cli.asking import confirm, should_ask, yes_option
from rota.cli.common import connect, current_project, daemon_path, json_option
from rota.cli.following import test_and_enable
from rota.cli.terminal import State, print_json, say, table
from rota.client import Client
from rota.client.imports import import_jobs
from rota.core import phrases
from rota.core.errors import RotaError, Unreachable
from rota.core.import_report import ImportReport, JobReport, System

_LISTED_ROWS, _LISTED_REASONS = 3, 20


@click.group("import")
def import_command() -> None:
    """Bring over jobs and history from pi-schedule or pi-web.

    Jobs arrive disabled, with the rights that they had. The source is never changed, and importing again adds only
    what is new.
    """


def _shared_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        json_option,
        yes_option,
        click.option("--enable", is_flag=True, help="Also test and enable the jobs that were on."),
        click.option("--dry-run", is_flag=True, help="Report what would happen, and change nothing."),
        click.option("--workspace", type=click.Path(), help="The folder for every new job. Default: each job's own."),
        click.argument("path", type=click.Path(), required=False),
    ):
        command = option(command)
    return command


@import_command.command("pi-schedule")
@_shared_options
@click.option("--history", type=click.Path(), help="The runs.jsonl to read. Default: the one that goes with PATH.")
@click.option("--timezone", metavar="ZONE", help="The zone of daily jobs. Default: this machine's.")
def pi_schedule_command(**options: Any) -> None:
    """Import ~/.pi-schedule, or a project's .pi/schedule.json.

    PATH is the file or its folder, by default ~/.pi-schedule. Global jobs go to the current project, unless
    --workspace names another.
    """
    _import("pi-schedule", near=current_project(), **options)


@import_command.command("pi-web")
@_shared_options
def pi_web_command(**options: Any) -> None:
    """Import ~/.pi-web/automations.sqlite.

    PATH is the database or its folder, by default ~/.pi-web. pi-web may be running.
    """
    _import("pi-web", **options)


def _import(system: System, path: str | None, enable: bool, yes: bool, as_json: bool, **options: Any) -> None:
    client, path = connect(), path or f"~/.{system}"
    paths: dict[str, Any] = {key: daemon_path(options[key]) for key in ("workspace", "history") if options.get(key)}
    report = import_jobs(client, system, daemon_path(path), **options | paths)
    waiting = [job for job in report["jobs"] if job["to_enable"]]
    if not as_json:
        _show(report)
    enabling: list[dict[str, Any]] = []
    if waiting and enable and not report["dry_run"]:
        if should_ask(yes):
            names = ", ".join(job["name"] or "" for job in waiting)
            say(f"\nA test is a real run. Those that pass then run unattended: {names}", err=True)
            confirm("Go on?")
        enabling = [_enable(client, job, as_json) for job in waiting]
    elif waiting and not as_json and not report["dry_run"]:
        say(f"\nSwitch the old jobs off in {system}, or both will run them.")
        say(f"Then test and enable the {phrases.count(len(waiting), 'job')} that had been on:")
        say(f"  {_again(system, path, options)} --enable")
    enabled = sum(item["enabled"] for item in enabling)
    if as_json:
        print_json({**report, "enabling": enabling})
    elif enable and not report["dry_run"]:
        say(f"\nEnabled {enabled} of {phrases.count(len(waiting), 'job')}." if waiting else "\nNothing to enable.")
    if report["jobs"] and all(job["status"] == "not_imported" for job in report["jobs"]):
        raise click.ClickException("No job could be imported. The report gives the reason for each.")
    if enabled < len(enabling):
        sys.exit(1)


def _again(system: System, path: str, options: dict[str, Any]) -> str:
    flags = [
        word for key in ("workspace", "history", "timezone") if options.get(key) for word in (f"--{key}", options[key])
    ]
    return aimed(shlex.join(["rota", "import", system, path, *flags]))


def _enable(client: Client, job: JobReport, as_json: bool) -> dict[str, Any]:
    """One that cannot be enabled stops no other."""
    outcome = {"id": job["id"], "name": job["name"], "enabled": False, "error": None}
    if not as_json:
        say()
    try:
        automation, test = test_and_enable(client, client.automation(job["id"] or ""), as_json=as_json)
    except Unreachable:
        raise
    except RotaError as error:
        say(f"{job['name']} is not enabled: {error.message}", err=True)
        return outcome | {"error": error.message}
    if automation["enabled"] and not as_json:
        say(f"{automation['name']} is enabled: {automation['schedule']}")
    return outcome | {"enabled": automation["enabled"], **test}


def _show(report: ImportReport) -> None:
    verb = "to import" if report["dry_run"] else "imported"
    words = {"imported": verb, "already_imported": "here already", "not_imported": "not imported"}
    jobs, history = report["jobs"], report["history"]
    say(f"Read {' and '.join(report['files'])}.")
    by_folder = defaultdict(list)
    for job in jobs:
        by_folder[job["workspace_path"]].append(job)
    refused = by_folder.pop(None, [])
    for folder, here in by_folder.items():
        say(f"\nIn {folder}:")
        table(["NAME", "RESULT", "WAS", "RIGHTS", "SCHEDULE"], [_cells(job, words[job["status"]]) for job in here])
        _show_notes(here)
    if refused:
        say("\nNot imported:")
    by_reason = defaultdict(list)
    for job in refused:
        by_reason[job["reason"]].append(f"{job['name'] or 'No name'} ({job['row']})")
    for reason, names in by_reason.items():
        say(f"  {', '.join(names)}: {reason}")

    counts = Counter[str](job["status"] for job in jobs)
    say(f"\n{phrases.count(len(jobs), 'job')}{_parts({words[key]: counts[key] for key in words})}")
    rows = {
        verb: history["imported"],
        "here already": history["already_imported"],
        "merged with another row of the same run": history["merged"],
        "not imported": history["not_imported"],
    }
    say(f"{phrases.count(history['rows'], 'row')} of history{_parts(rows)}")
    left_out = history["left_out"] if by_folder or not jobs else []  # with no job imported, the cause is given above
    for group in left_out[:_LISTED_REASONS]:
        more = len(group["rows"]) - _LISTED_ROWS
        say(
            f"  {', '.join(group['rows'][:_LISTED_ROWS])}{f' and {more:,} more' if more > 0 else ''}: {group['reason']}"
        )
    if len(left_out) > _LISTED_REASONS:
        say("  `--json` lists the rest.")
    for note in [*report["notes"], *(["This was a dry run: nothing has changed."] if report["dry_run"] else [])]:
        say(f"\n{note}")


def _show_notes(jobs: list[JobReport]) -> None:
    """Each once, after the names of the jobs that it is about."""
    names = defaultdict(list)
    for job in jobs:
        for note in [*([f"Its command: {job['command']}"] if job["command"] else []), *job["notes"]]:
            names[note].append(job["name"] or "")
    for note, about in names.items():
        say(f"  {', '.join(about)}: {note}")


def _cells(job: JobReport, result: str) -> list[str]:
    was = "ended" if job["ended"] else "on" if job["was_enabled"] else "off"
    rights = " + ".join(filter(None, ["command" if job["command"] else None, job["tier"]])) or "none"
    return [job["name"] or "", State(result), was, rights, job["schedule"] or ""]


def _parts(counts: dict[str, int]) -> str:
    parts = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return f": {parts}." if parts else "."
