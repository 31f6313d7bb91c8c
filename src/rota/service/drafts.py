"""An item's chat. Pi changes a copy, and each turn is a run at the suggest tier with that copy as its workspace.

A draft's folder has `old` (the item as it was), `new/NAME` (the copy) and the record of the turns.
"""

import asyncio
import contextlib
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rota.core import limits
from rota.core.errors import Conflict, Invalid, NotFound, Refused
from rota.core.library_views import Chat, ItemDetail, ItemRef, LibraryItem, Turn
from rota.disk import Disk
from rota.home import write_private
from rota.library import diffs, files
from rota.library.items import MAIN_FILES, Item, read_item
from rota.library.shelf import Shelf
from rota.library.starters import FORMATS
from rota.service import authoring, browsing, gate, item_checks, item_rights, on_demand, runs
from rota.service.access import is_confined, require_person
from rota.service.context import Context
from rota.service.item_views import Views, spelled
from rota.service.stored import Ref
from rota.store import automations, notices, workspaces
from rota.store import runs as run_store
from rota.store.database import Row

_REMOVE = "REMOVE THIS FILE"
_STOP_SECONDS = 60
_PROMPT = """You are helping a person to write a {kind} for the library of Rota, which runs agents and tools unattended.
The working folder is a draft copy of the {kind}. Read its files, then change them as the person asks. They will read
your changes as a diff. You cannot run anything, or reach outside the folder. To delete a file, write it with only the
words {remove}. Keep the {kind}'s name unless they ask otherwise.
End by saying briefly what you changed, or by asking what you need to know.

The format:
{format}

"""
_ASKED = """The conversation so far, whose changes are already in the files:
${{ inputs.earlier }}

What Rota's check finds wrong with the files now:
${{ inputs.problems }}

The person says:
${{ inputs.message }}"""
_one_at_a_time = asyncio.Lock()


@dataclass(frozen=True)
class _Draft:
    item: Item
    root: Path
    confined: bool  # a Member wrote the item, or is the one who chats

    @classmethod
    def of(cls, ctx: Context, item: Item) -> "_Draft":
        return cls(item, browsing.draft_folder(ctx, item), item.confined or is_confined(ctx))

    @property
    def old(self) -> files.Folder:
        return files.Folder(self.root / "old", Disk(guarded=self.confined))

    @property
    def new(self) -> files.Folder:
        return files.Folder(next(self.root.glob("new/[!.]*"), self.root / "new" / self.item.name), self.old.disk)

    def as_item(self) -> Item:
        return read_item(self.item.kind, "global", str(self.new.path), None, self.confined)

    def run_ids(self) -> list[str]:
        return list(json.loads(files.Folder(self.root).content("turns.json") or b"[]"))

    def changes(self) -> dict[str, bytes | None]:
        return diffs.changes_between(self.old, self.new)

    def settle(self) -> dict[str, bytes | None]:
        """The changes, once the files that Pi marked are removed. Its tier has no tool that deletes."""
        for name, content in self.changes().items():
            if content and content.strip() == _REMOVE.encode():
                self.new.disk.remove(self.new.path / name)
        return self.changes()

    def catch_up(self) -> None:
        """While Pi has changed nothing, the draft follows the item."""
        if not self.settle():
            with files.building(self.new) as new, files.building(self.old) as old:  # half a copy would read as changes
                files.copy(self.item.files, old)
                files.copy(old, new)


async def _open(ctx: Context, ref: ItemRef) -> tuple[_Draft, Shelf]:
    item, shelf = await browsing.find(ctx, ref)
    item_rights.require_editable(ctx, item)
    return _Draft.of(ctx, item), shelf


def _automation(ctx: Context, draft: _Draft) -> Row | None:
    workspace = workspaces.id_of(ctx.db, ctx.actor.user, str(draft.new.path))
    rows = automations.page(ctx.db, workspace, None, None, 1) if workspace else []
    return automations.get(ctx.db, rows[0]["id"]) if rows else None


def _under_way(ctx: Context, draft: _Draft) -> list[str]:
    """A turn outlives its automation, if somebody deletes that, and `rota retry` makes one that is not recorded."""
    ids = {row["id"]} if (row := _automation(ctx, draft)) else set()
    for id in draft.run_ids()[-1:]:
        with contextlib.suppress(NotFound):
            ids.add(runs.find(ctx, id)["automation"])
    return [run["id"] for id in ids for run in run_store.unfinished(ctx.db, id)]


def _require_idle(ctx: Context, draft: _Draft) -> None:
    if busy := _under_way(ctx, draft):
        raise Refused(f"Pi is still working on this draft. Wait for it, or `rota cancel {busy[0]}`.")


def _digest(changes: files.Changes) -> str:
    return hashlib.sha256(repr(changes).encode()).hexdigest()


async def _chat(ctx: Context, draft: _Draft, shelf: Shelf) -> Chat:
    busy, turns = bool(_under_way(ctx, draft)), list[Turn]()
    for id in draft.run_ids():
        with contextlib.suppress(NotFound):  # pruned
            run = await runs.show(ctx, id, 0)
            turns.append({"message": run["inputs"].get("message", ""), "run": run})
    with files.on_disk():
        changes = await asyncio.to_thread(draft.changes if busy else draft.settle)
        diff = await asyncio.to_thread(diffs.unified, draft.old.content, changes)
    item = draft.as_item() if changes else draft.item
    found = await item_checks.problems(ctx, item, shelf)
    problems = [problem.replace(f"{item.folder}/", "") for problem in found]
    return {"turns": turns, "busy": busy, "diff": diff, "digest": _digest(changes), "problems": problems}


async def show(ctx: Context, ref: ItemRef) -> Chat:
    """What a person has read here is no longer news in the inbox."""
    draft, shelf = await _open(ctx, ref)
    async with _one_at_a_time:
        chat = await _chat(ctx, draft, shelf)
    if not ctx.actor.is_agent:
        _mark_read(ctx, chat["turns"])
    return chat


def _mark_read(ctx: Context, turns: list[Turn]) -> None:
    with ctx.db.transaction():
        for run in (turn["run"] for turn in turns if turn["run"]["finished_at"]):
            notices.mark_read(ctx.db, ctx.actor.user, notices.of_run(ctx.db, run["id"]), ctx.stamp())
            if run["needs_attention"]:
                runs.mark_seen(ctx, run["id"])


def _earlier(turns: list[Turn]) -> str:
    said = (
        f"Person: {turn['message']}\nYou: {turn['run']['output'] or '(no answer: ' + turn['run']['status'] + ')'}"
        for turn in turns
    )
    return "\n\n".join(said)[-limits.MESSAGE_CHARS :] or "(none)"


async def say(ctx: Context, ref: ItemRef, message: str, model: str | None) -> Turn:
    require_person(ctx, "chat about a library item")
    draft, shelf = await _open(ctx, ref)
    kind = draft.item.kind
    with files.on_disk():
        if draft.item.files.is_link(main := MAIN_FILES[kind]):
            raise Refused(f"{main} is a link, which a draft cannot hold. Edit what it leads to.")
    layout = FORMATS[kind].replace("${{", "${{ '${{' }}")
    keys: dict[str, Any] = {
        "name": f"chat:{kind}:{spelled(ctx, draft.item)}"[: limits.NAME_CHARS],
        "description": f"Drafts changes to a {kind}. It goes when the draft is accepted or discarded.",
        "prompt": _PROMPT.format(kind=kind, remove=_REMOVE, format=layout) + _ASKED,
        "inputs": {"message": "string", "earlier": "string", "problems": "string"},
        "tier": "suggest",
        "sandbox": draft.confined,
    }
    async with _one_at_a_time:
        _require_idle(ctx, draft)
        try:
            with files.on_disk():
                await asyncio.to_thread(draft.catch_up)
            chat = await _chat(ctx, draft, shelf)
            with ctx.db.transaction():
                keys["workspace"] = workspaces.register(ctx.db, ctx.actor.user, str(draft.new.path), ctx.stamp())["id"]
            id = await on_demand.automation(ctx, _automation(ctx, draft), keys, model, kept=on_demand.SPENDING_KEYS)
            problems = "\n".join(chat["problems"])[: limits.ERROR_CHARS] or "(nothing)"
            inputs = {"message": message, "earlier": _earlier(chat["turns"]), "problems": problems}
            run = runs.start(ctx, Ref(id), enable=False, inputs=inputs)
        except (Invalid, Refused):
            if not draft.run_ids():
                _close(ctx, draft)
            raise
        with files.on_disk():
            write_private(draft.root / "turns.json", json.dumps([*draft.run_ids(), run["id"]]).encode())
    return {"message": message, "run": run}


async def accept(ctx: Context, ref: ItemRef, digest: str) -> ItemDetail:
    """`digest` is that of the chat that the person saw. An edit meanwhile to another file of the item is kept."""
    require_person(ctx, "accept a draft")
    async with _one_at_a_time:
        draft, shelf = await _open(ctx, ref)
        _require_idle(ctx, draft)
        item = draft.item
        with files.on_disk():
            if not (changes := draft.settle()):
                raise Refused(f"No draft has changes to the {item.kind} {item.name!r}.")
            if _digest(changes) != digest:
                raise Conflict("The draft changed after it was shown. Look at it again.")
            for name, content in list(changes.items()):
                if item.files.is_link(name):
                    raise Conflict(f"{name} is a link in the {item.kind}. Remove that, or have Pi use another name.")
                if (present := item.files.content(name)) == content:
                    del changes[name]
                elif present != draft.old.content(name):
                    raise Conflict(f"{name} was edited after this draft began. Discard the draft, and ask again.")
        if problem := draft.as_item().problem:
            raise Refused(
                f"The draft is broken, so ask Pi to mend it first: {problem.replace(f'{draft.new.path}/', '')}"
            )
        written = authoring.write(ctx, item, shelf, ref.workspace, changes)
        _close(ctx, draft)
    return await browsing.show(ctx, written)


def _close(ctx: Context, draft: _Draft) -> None:
    """Its runs stay in the history."""
    if row := _automation(ctx, draft):
        with ctx.db.transaction():
            gate.delete(ctx, row["id"])
    if draft.root.exists():
        with files.on_disk():
            files.remove(files.Folder(draft.root))


async def _discard(ctx: Context, item: Item) -> None:
    draft = _Draft.of(ctx, item)
    for id in _under_way(ctx, draft):
        await runs.cancel(ctx, id, _STOP_SECONDS)
    async with _one_at_a_time:
        _require_idle(ctx, draft)
        _close(ctx, draft)


async def discard(ctx: Context, ref: ItemRef) -> Chat:
    require_person(ctx, "discard a draft")
    await _discard(ctx, (await _open(ctx, ref))[0].item)
    return await show(ctx, ref)


async def discard_all(ctx: Context, item: Item) -> None:
    """Everybody's, of an item that is about to go."""
    for root in list(ctx.home.drafts.glob(f"{browsing.draft_prefix(item)}-*")):
        user = int(root.name.rpartition("-")[2])
        await _discard(ctx if user == ctx.actor.user else ctx.of(user), item)


async def remove_with_drafts(ctx: Context, ref: ItemRef) -> LibraryItem:
    item, shelf = await browsing.find(ctx, ref)
    authoring.require_removable(ctx, item, ref.workspace)
    view = Views(ctx).of(shelf, item)
    await discard_all(ctx, item)
    authoring.remove(ctx, item)
    return view
