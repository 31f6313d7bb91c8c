"""Submitting a person's library item, deciding on it, and promoting it to the global scope."""

import asyncio
import contextlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rota.core import limits
from rota.core.errors import Conflict, Refused, StoreFailure
from rota.core.library_views import Decision, ItemDetail, ItemFile, ItemRef, ItemReview, Submission
from rota.core.policy import EVERYONES, allows
from rota.core.states import EXECUTING
from rota.core.views import ItemKind
from rota.library import diffs, files
from rota.library.items import MAIN_FILES, Item, Person, digest_of, plain_name
from rota.library.reviewable import Content, content_of
from rota.library.shelf import Shelf
from rota.service import authoring, browsing, item_checks, item_rights, item_views, shelves
from rota.service.access import require, require_person, whose
from rota.service.context import Context
from rota.service.credentials import actor_of
from rota.service.item_views import Views
from rota.store import notices, reviews, runs, users
from rota.store.database import Row
from rota.store.reviews import Subject


@dataclass(frozen=True)
class _Case:
    item: Item
    author: Person
    shelf: Shelf  # the author's
    content: Content

    @property
    def subject(self) -> Subject:
        return Subject(self.author.id, self.item.key, self.content.digest)

    @property
    def words(self) -> str:
        return f"{self.item.kind} {self.author.name}/{self.item.name}"

    @property
    def waits(self) -> str:
        return f"The {self.words} waits for review"


def _shared(ctx: Context, kind: ItemKind, name: str) -> list[Item]:
    """The nearest first. On the asker's shelf, because a Member's lacks the tools of PI_TOOLS_DIRS."""
    return [item for item in shelves.shelf_of(ctx, None).namesakes(kind, name) if not item.owner]


async def _open(ctx: Context, ref: ItemRef, digest: str | None = None) -> _Case:
    """The content is read after the last wait, so no request can change it before the caller has acted."""
    item, shelf = await browsing.find(ctx, ItemRef(ref.kind, ref.name, None, ref.scope, ref.pack))
    if users.count(ctx.db) == 1:
        raise Refused("Review is for teams, and you are the only user. `rota user add` adds another.")
    if not item.owner:
        raise Refused(f"Only an item in the user scope is reviewed, and the {item.kind} {item.name!r} is {item.scope}.")
    content = content_of(item)
    if item not in ctx.library.items_in(item.kind, ctx.library.place(item.kind, "user", shelf.outlook)) or (
        digest not in (None, content.digest)
    ):
        raise Conflict(f"The {item.kind} {ref.name!r} has changed since it was shown. Look at it again.")
    return _Case(item, item.owner, shelf, content)


def _status(ctx: Context, case: _Case) -> str:
    return str(row["status"]) if (row := reviews.get(ctx.db, case.subject)) else "draft"


def _tell(ctx: Context, user: int, title: str, body: str) -> None:
    if user != ctx.actor.user:
        notices.add(
            ctx.db, {"owner": user, "workspace": "", "id": None}, None, "review", title, body, ctx.stamp(), None
        )


def _reviewers(ctx: Context) -> list[int]:
    people = (actor_of(user) for user in users.listed(ctx.db) if not user["disabled_at"])
    return [person.user for person in people if allows(person, "review", EVERYONES)]


def _unread(ctx: Context, user: int, case: _Case) -> list[str]:
    return [row["id"] for row in notices.unread_of_kind(ctx.db, user, "review") if row["title"] == case.waits]


def _waits_no_more(ctx: Context, case: _Case) -> None:
    for user in _reviewers(ctx):
        notices.mark_read(ctx.db, user, _unread(ctx, user, case), ctx.stamp())


def _decision(row: Row | None) -> Decision | None:
    if not row or not row["decided_at"]:
        return None
    return Decision(
        reviewer=row["reviewer"], comment=row["comment"], decided_at=row["decided_at"], digest=row["digest"]
    )


def _in_full(case: _Case) -> list[ItemFile]:
    names = sorted(case.content.files, key=lambda name: (name != MAIN_FILES[case.item.kind], name))
    return list(map(case.content.shown, names))


def _diff(case: _Case, shared: Item | None, approved: dict[str, bytes] | None) -> str | None:
    """From what it would replace, which an Admin may have mended since the author copied it."""
    before = approved
    if shared:
        with files.on_disk():
            before = {name: shared.files.read(name, limits.ITEM_FILE_CHARS + 1) for name in shared.files.plain_files()}
    if before is None:
        return None
    now = case.content.files
    names = sorted({*before, *now})
    return diffs.unified(before.get, {name: now.get(name) for name in names if before.get(name) != now.get(name)})


async def show(ctx: Context, ref: ItemRef) -> ItemReview:
    case = await _open(ctx, ref)
    item, row, (owner, key, digest) = case.item, reviews.get(ctx.db, case.subject), case.subject
    approved, thing = reviews.last_approved(ctx.db, owner, key), item_rights.thing_of(ctx, item)
    shared = next(iter(_shared(ctx, item.kind, item.name)), None)
    return {
        **Views(ctx).of(case.shelf, item),
        "digest": digest,
        "note": row["note"] if row else None,
        "submitted_at": row["submitted_at"] if row else None,
        "decision": _decision(row) or _decision(reviews.last_decision(ctx.db, owner, key)),
        "replaces": item_views.place_of(shared) if shared else None,
        "notes": item_checks.powers(item),
        "can_submit": owner == ctx.actor.user,
        "can_decide": allows(ctx.actor, "review", thing),
        "files": await asyncio.to_thread(_in_full, case),
        "diff": await asyncio.to_thread(_diff, case, shared, approved),
        "problems": await item_checks.problems(ctx, item, case.shelf),
    }


async def queue(ctx: Context) -> list[Submission]:
    """What waits, as far as this person sees. An item that was edited since it was submitted waits no more."""
    rows = reviews.submitted(ctx.db, whose(ctx))
    if not rows:
        return []
    mine, views = await browsing.read_shelf(ctx, None), Views(ctx)
    names = {user["id"]: user["name"] for user in users.listed(ctx.db)}

    def waiting(row: Row) -> Submission | None:
        kind, _, name = row["item"].partition(":")
        shelf = mine.of(names[row["owner"]])
        item = shelf and shelf.winner(kind, name)
        if not (shelf and item and item.owner and browsing.content_digest(item) == row["digest"]):
            return None
        return {
            **views.of(shelf, item),
            "digest": row["digest"],
            "note": row["note"],
            "submitted_at": row["submitted_at"],
        }

    return await asyncio.to_thread(lambda: list(filter(None, map(waiting, rows))))


async def _own(ctx: Context, ref: ItemRef, deed: str, digest: str | None = None) -> _Case:
    require_person(ctx, f"{deed} a library item")
    case = await _open(ctx, ref, digest)
    if case.author.id != ctx.actor.user:
        raise Refused(f"Only {case.author.name} can {deed} the {case.words}.")
    return case


async def submit(ctx: Context, ref: ItemRef, digest: str | None, note: str | None) -> ItemReview:
    case = await _own(ctx, ref, "submit", digest)
    item, status = case.item, _status(ctx, case)
    if item.problem:
        raise Refused(f"The {item.kind} {item.name!r} is broken, so mend it first: {item.problem}")
    if status in ("submitted", "approved"):
        raise Refused(f"The {item.kind} {item.name!r} is {status} already, as it is now.")
    body = f"`rota library review {item.kind}:{case.author.name}/{item.name}` shows it.\n{note or ''}".strip()
    with ctx.db.transaction():
        reviews.submit(ctx.db, case.subject, note, ctx.stamp())
        for user in _reviewers(ctx):
            if not _unread(ctx, user, case):
                _tell(ctx, user, case.waits, body)
    return await show(ctx, ref)


async def withdraw(ctx: Context, ref: ItemRef) -> ItemReview:
    case = await _own(ctx, ref, "withdraw")
    if (status := _status(ctx, case)) != "submitted":
        raise Refused(f"The {case.item.kind} {case.item.name!r} is not waiting for review; its status is {status}.")
    with ctx.db.transaction():
        reviews.withdraw(ctx.db, case.author.id, case.item.key)
        _waits_no_more(ctx, case)
    return await show(ctx, ref)


async def _to_decide(ctx: Context, ref: ItemRef, digest: str) -> _Case:
    require_person(ctx, "review a library item")
    case = await _open(ctx, ref, digest)
    require(ctx, "review", item_rights.thing_of(ctx, case.item))
    if _status(ctx, case) == "draft":
        raise Refused(f"{case.author.name} has not submitted the {case.words} as it is now.")
    return case


async def decide(
    ctx: Context, ref: ItemRef, status: Literal["approved", "rejected"], digest: str, comment: str | None
) -> ItemReview:
    """`digest` is that of what the reviewer saw. They may change their mind later."""
    case = await _to_decide(ctx, ref, digest)
    with ctx.db.transaction():
        reviews.decide(ctx.db, case.subject, status, ctx.actor.user, comment, ctx.stamp())
        _waits_no_more(ctx, case)
        if status == "approved":
            reviews.keep_approved(ctx.db, case.subject, case.content.files)
        else:
            reviews.drop_approved(ctx.db, case.subject)
        _tell(ctx, case.author.id, f"{ctx.actor.name} {status} your {case.item.kind} {case.item.name}", comment or "")
    return await show(ctx, ref)


def _destination(ctx: Context, case: _Case, replace: bool) -> tuple[Path, list[Item]]:
    """Its global folder, and the items that it replaces in other global folders."""
    item, shared = case.item, _shared(ctx, case.item.kind, case.item.name)
    rename = f"have {case.author.name} rename this one"
    if (twin := authoring.TWINS.get(item.kind)) and _shared(ctx, twin, item.name):
        raise Conflict(f"There is a {twin} {item.name!r}, and `uses` could not tell the two apart; {rename}.")
    if shared and not replace and digest_of(shared[0]) != case.content.digest:
        there = f"a {item_views.place_of(shared[0])} {item.kind} {item.name!r}"
        raise Conflict(f"There is already {there}. Promote with `--replace` to take its place for all, or {rename}.")
    olds = [other for other in shared if other.scope == "global"]
    for old in olds:
        if plain_name(item.kind, os.path.basename(old.folder)) == item.name:  # with no `name`, the folder names it
            return Path(old.folder), [other for other in olds if other is not old]
    folder = Path(ctx.library.place(item.kind, "global", case.shelf.outlook).folder, item.name)
    if os.path.lexists(folder):
        raise Conflict(f"{folder} holds something else. Remove that, or {rename}.")
    return folder, olds


def _require_ready(ctx: Context, case: _Case) -> None:
    if _status(ctx, case) == "rejected":
        raise Refused(f"The {case.words} is rejected. Approve it first.")
    if private := [other for other in item_checks.used_by(case.item, case.shelf) if other.owner or "/" in other.name]:
        names = ", ".join(f"the {other.kind} {other.name}" for other in private)
        raise Refused(f"The {case.words} uses what others cannot see: {names}. Promote that first.")
    using = runs.using(ctx.db, case.content.digest)  # one that waits looks its items up again
    if run := next((run["id"] for run in using if run["status"] in EXECUTING), None):
        raise Refused(f"Run {run} is using the {case.words}, and would lose its files. Try again when it has ended.")


async def promote(ctx: Context, ref: ItemRef, digest: str, comment: str | None, replace: bool) -> ItemDetail:
    """Approves it too. Its digest stays the same, so what was tested with it stays tested.

    The author's folder goes last. So after a crash the item is still there to promote, and doing that finishes the job.
    """
    case = await _to_decide(ctx, ref, digest)
    _require_ready(ctx, case)
    item, (folder, olds) = case.item, _destination(ctx, case, replace)

    def record() -> None:
        body = f"It has moved to the global scope, where everybody can use it.\n{comment or ''}".strip()
        with ctx.db.transaction():
            reviews.keep_approved(ctx.db, case.subject, case.content.files)
            reviews.record_promotion(ctx.db, case.subject)
            _waits_no_more(ctx, case)
            _tell(ctx, case.author.id, f"{ctx.actor.name} promoted your {item.kind} {item.name}", body)

    case.content.write(files.Folder(folder), then=record)
    with files.on_disk():
        for old in olds:
            files.remove(old.files)
    with contextlib.suppress(StoreFailure):  # its folder has gone by then, and a review of no item is never shown
        authoring.remove(ctx, item)
    return await browsing.show(ctx, ItemRef(item.kind, item.name, None, "global"))
