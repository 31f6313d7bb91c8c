"""Commands that start, read and stop runs."""

from functools import partial

import click

from rota.cli.common import (
    complete_name,
    complete_run,
    connect,
    event_option,
    input_option,
    json_option,
    name_argument,
    run_argument,
    run_meant,
    user_option,
)
from rota.cli.following import follow, report, started
from rota.cli.projects import notice_project
from rota.cli.showing import local, show_log, show_run
from rota.cli.terminal import State, answer, print_json, quote, say, table, with_owner
from rota.client.paging import gathered
from rota.core import phrases
from rota.core.errors import NotFound
from rota.core.run_steps import is_graph, is_within


@click.command("run")
@name_argument
@input_option
@event_option
@click.option("--no-wait", is_flag=True, help="Print the queued run, and leave.")
@user_option
@json_option
def run_command(name: str, inputs: dict[str, str], event: dict[str, str], no_wait: bool, as_json: bool) -> None:
    """Run an automation now, and wait for it.

    A completed manual run counts as its test. It does not move the schedule.
    """
    client = notice_project(connect())
    run = client.start(name, inputs=inputs, event=event)
    report(run if no_wait else follow(client, run, as_json=as_json), as_json, "completed")


@click.command("runs")
@click.argument("name", required=False, shell_complete=complete_name)
@click.option("--status", help="Only these; put commas between several.")
@click.option("--needs-attention", is_flag=True, help="Only those that went wrong and are not yet marked as seen.")
@click.option("--search", metavar="WORDS", help="Only those with these words in the output or error.")
@click.option("--limit", "-n", type=click.IntRange(1), default=50, show_default=True)
@user_option
@json_option
def runs_command(
    name: str | None, status: str | None, needs_attention: bool, search: str | None, limit: int, as_json: bool
) -> None:
    """List runs, the newest first."""
    listing = partial(connect().runs, name, status=status, needs_attention=needs_attention, search=search)
    runs = gathered(listing, limit)
    if as_json:
        print_json(runs)
    elif not runs:
        say("No runs.")
    else:
        rows = [
            [
                run["id"],
                run["automation"],
                State(phrases.outcome(run)),
                local(run["started_at"] or run["scheduled_for"] or run["queued_at"]),
                phrases.duration(run["duration_ms"]),
                run["model"] or "",
                phrases.tokens(run),
                phrases.cost(run),
                run["error"] or run["summary"] or run["output"] or "",
            ]
            for run in runs
        ]
        table(
            *with_owner(
                ["RUN", "AUTOMATION", "STATUS", "WHEN", "TOOK", "MODEL", "TOKENS", "COST", "RESULT"], rows, runs
            )
        )


@click.command("result")
@run_argument
@json_option
def result_command(run: str, as_json: bool) -> None:
    """Print one run.

    RUN is the start of its id, or an automation's name for its latest run.
    """
    client = connect()
    found = client.run(run_meant(client, run))
    print_json(found) if as_json else show_run(found)


@click.command("logs")
@run_argument
@click.option("--follow", "-f", is_flag=True, help="Go on until the run ends.")
@click.option("--step", help="Only this step, and those inside it.")
@json_option
def logs_command(run: str, follow: bool, step: str | None, as_json: bool) -> None:
    """Print a run's output, text and tool calls. In a graph, each line starts with its step."""
    client = connect()
    found = client.run(run_meant(client, run))
    if follow:
        found = started(client, found)
    entries = client.log_entries(found["id"], follow)
    if step:
        if found["finished_at"] and all(each["id"] != step for each in found["steps"]):
            raise NotFound(f"Run {found['id']} has no step {step!r}. `rota result {found['id']}` lists its steps.")
        entries = (entry for entry in entries if is_within(entry["step"], step))
    print_json(list(entries)) if as_json else show_log(entries, labelled=is_graph(found))


@click.command("diff")
@run_argument
@json_option
def diff_command(run: str, as_json: bool) -> None:
    """Print what a run changed in its worktree."""
    client = connect()
    diff = client.diff(run_meant(client, run))
    print_json(diff) if as_json else quote(f"On the branch {diff['branch']}\n\n{diff['diff']}")


@click.command("cancel")
@run_argument
@click.option("--no-wait", is_flag=True, help="Ask, and leave without waiting for its processes to end.")
@json_option
def cancel_command(run: str, no_wait: bool, as_json: bool) -> None:
    """Stop a run, and every process that it started."""
    client = connect()
    asked = client.cancel(run)
    report(asked if no_wait else client.wait(asked["id"]), as_json, "cancelled")


@click.command("seen")
@click.argument("run", required=False, shell_complete=complete_run)
@click.option("--all", "everything", is_flag=True, help="Every run that needs attention.")
@user_option
@json_option
def seen_command(run: str | None, everything: bool, as_json: bool) -> None:
    """Mark a run as seen, so that it no longer needs attention."""
    if bool(run) == everything:
        raise click.UsageError("Give a run, or --all.")
    count = connect().mark_seen(run) if run else connect().mark_all_seen()
    answer(as_json, {"count": count}, f"Marked {phrases.count(count, 'run')} as seen.")
