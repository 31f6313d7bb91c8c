"""The commands of `rota library` with which a team reviews items."""

import sys

import click

from rota.cli.asking import confirm
from rota.cli.common import connect, json_option
from rota.cli.library_items import complete_item, find, show_diff, show_item
from rota.cli.showing import local
from rota.cli.terminal import State, answer, fields, print_json, quote, say, table
from rota.client.reviews import ReviewClient
from rota.core.library_views import ItemRef, ItemReview

name_argument = click.argument("name", shell_complete=complete_item)
digest_option = click.option("--digest", help="The one that `rota library review` printed. Without it, you are asked.")
comment_option = click.option("--comment", "-m", help="For the author.")


def _open(name: str) -> tuple[ReviewClient, ItemRef]:
    client = connect()
    return ReviewClient(client), find(client, name, None, prefer="user")


def _show(review: ItemReview) -> None:
    decision = review["decision"]
    for file in review["files"]:
        say(f"--- {file['path']}" + (f" ({file['note']})" if file["note"] else ""), dim=True)
        lines = enumerate((file["text"] or "").splitlines(), 1)
        quote("".join(f"{number:4} | {line}\n" for number, line in lines))  # no line can pose as ours
    if review["diff"] is not None:
        shared = f"the {review['replaces']} {review['kind']} of this name"
        say(f"Compared with {shared if review['replaces'] else 'what was last approved'}:")
        show_diff((review["diff"] or "No difference.") + "\n")
    earlier = "" if decision and decision["digest"] == review["digest"] else ", on earlier content"
    fields(
        [
            (review["kind"].capitalize(), review["name"]),
            ("Status", State(review["status"] or "")),
            ("Note", review["note"]),
            (
                "Comment",
                decision and decision["comment"] and f"{decision['comment']} ({decision['reviewer']}{earlier})",
            ),
            ("If promoted", "\n".join(review["notes"])),
            ("Name", review["replaces"] and f"taken by a {review['replaces']} {review['kind']}"),
            ("Problems", "\n".join(review["problems"])),
            ("Digest", review["digest"]),
        ]
    )


def _seen(review: ItemReview, deed: str) -> str:
    """The digest of what the reviewer has been shown, and has said yes to."""
    name = review["name"]
    if not review["can_decide"] or review["status"] == "draft":
        return review["digest"]  # the daemon says why not
    if not sys.stdin.isatty():
        raise click.UsageError(f"Read it with `rota library review {name}`, and give the --digest that it prints.")
    _show(review)
    confirm(f"{deed} {name}, as shown?")
    return review["digest"]


def _report(review: ItemReview, as_json: bool) -> None:
    status = "a draft again" if review["status"] == "draft" else review["status"]
    answer(as_json, review, f"The {review['kind']} {review['name']} is {status}.")


@click.command("submit")
@name_argument
@click.option("--note", "-m", help="For the reviewer.")
@json_option
def submit(name: str, note: str | None, as_json: bool) -> None:
    """In a team, ask a Super Admin to review an item of yours, as it is now."""
    reviews, ref = _open(name)
    _report(reviews.submit(ref, note), as_json)


@click.command("withdraw")
@name_argument
@json_option
def withdraw(name: str, as_json: bool) -> None:
    """Take back an item that you submitted."""
    reviews, ref = _open(name)
    _report(reviews.withdraw(ref), as_json)


@click.command("queue")
@json_option
def queue(as_json: bool) -> None:
    """List the items that wait for review, the oldest first."""
    waiting = ReviewClient(connect()).queue()
    if as_json:
        print_json(waiting)
    elif waiting:
        rows = [[w["name"], w["kind"], local(w["submitted_at"]), w["note"] or ""] for w in waiting]
        table(["NAME", "KIND", "SUBMITTED", "NOTE"], rows)
    else:
        say("Nothing waits for review.")


@click.command("review")
@name_argument
@json_option
def review(name: str, as_json: bool) -> None:
    """Show all of an item's content, what changed since it was approved, its status and its digest."""
    reviews, ref = _open(name)
    print_json(reviews.review(ref)) if as_json else _show(reviews.review(ref))


@click.command("approve")
@name_argument
@digest_option
@comment_option
@json_option
def approve(name: str, digest: str | None, comment: str | None, as_json: bool) -> None:
    """Approve a submitted item, named like alice/NAME. It stays its author's until it is promoted."""
    reviews, ref = _open(name)
    _report(reviews.approve(ref, digest or _seen(reviews.review(ref), "Approve"), comment), as_json)


@click.command("reject")
@name_argument
@click.option("--digest", help="The one that `rota library review` printed. Default: the present one.")
@click.option("--comment", "-m", required=True, help="Tells the author why.")
@json_option
def reject(name: str, digest: str | None, comment: str, as_json: bool) -> None:
    """Reject a submitted item."""
    reviews, ref = _open(name)
    _report(reviews.reject(ref, digest or reviews.review(ref)["digest"], comment), as_json)


@click.command("promote")
@name_argument
@digest_option
@comment_option
@click.option("--replace", is_flag=True, help="Take the place of a shared item that has its name.")
@json_option
def promote(name: str, digest: str | None, comment: str | None, replace: bool, as_json: bool) -> None:
    """Move a submitted or approved item to the global scope. An approved one needs no --digest."""
    reviews, ref = _open(name)
    if not digest:
        now = reviews.review(ref)
        digest = now["digest"] if now["status"] == "approved" else _seen(now, "Promote")
    item = reviews.promote(ref, digest, comment, replace=replace)
    print_json(item) if as_json else show_item(item)


COMMANDS = [submit, withdraw, queue, review, approve, reject, promote]
