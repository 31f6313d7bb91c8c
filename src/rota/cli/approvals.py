"""Commands that let a run go on: approve, reject and retry."""

import click

from rota.cli.common import connect, json_option, run_argument
from rota.cli.following import follow, report
from rota.cli.terminal import answer


def _decision(name: str, approve: bool, help: str) -> click.Command:
    @click.command(name, help=help)
    @run_argument
    @click.option("--step", help="Which approval, if the run waits for several.")
    @click.option("--comment", "-m", help="Kept with the decision.")
    @click.option("--no-wait", is_flag=True, help="Decide, and leave without waiting for the rest of the run.")
    @json_option
    def decide(run: str, step: str | None, comment: str | None, no_wait: bool, as_json: bool) -> None:
        client = connect()
        decided = client.decide(run, approve, step, comment)
        if no_wait:
            answer(as_json, decided, f"{'Approved' if approve else 'Rejected'}. Run {decided['id']} goes on.")
        else:
            report(
                follow(client, decided, as_json=as_json),
                as_json,
                "completed",
                "waiting",
                *([] if approve else ["failed"]),
            )

    return decide


approve_command = _decision("approve", True, "Approve what a run waits for, and let it go on.")
reject_command = _decision("reject", False, "Reject what a run waits for. That step fails.")


@click.command("retry")
@run_argument
@click.option("--no-wait", is_flag=True, help="Print the queued run, and leave.")
@json_option
def retry_command(run: str, no_wait: bool, as_json: bool) -> None:
    """Make a new run that reuses the finished steps of one that went wrong.

    A step is reused only if what it does, and what it is given, are still the same.
    """
    client = connect()
    again = client.retry(run)
    report(again if no_wait else follow(client, again, as_json=as_json), as_json, "completed")
