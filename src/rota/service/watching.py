"""Turns what scans find into runs. A file's run and the record of its stamp are stored together, or not at all."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial
from math import inf
from typing import Any

import orjson

from rota.core import echoes, limits
from rota.core.states import Status
from rota.core.times import iso
from rota.service import bounds, occurrences, stored, telling
from rota.service.context import Context
from rota.service.scanning import File, Scan
from rota.service.stored import Unreadable
from rota.store import automations, runs, watched
from rota.store.database import Row, new_id

_BATCH = 200  # runs queued in one transaction, which holds up everything else
_STEPS_RECALLED = 1_000
_MOST_BESIDE = 20  # other automations' runs that one event names
_TICK = 0.011  # the clock that dates files lags the real one by up to a tick of the kernel


@dataclass(frozen=True)
class _Change:
    file: File
    seen: float  # on the monotonic clock
    earliest: float  # when it happened, on the wall clock
    latest: float


class _Work:
    """A stretch of time in which a step of the automation was at work."""

    def __init__(self, row: Row, clock_ahead: float) -> None:
        self.run = row
        self._began = datetime.fromisoformat(row["started_at"]).timestamp() - clock_ahead - _TICK
        ended = datetime.fromisoformat(row["finished_at"]).timestamp() if row["finished_at"] else inf
        self._ended = ended - clock_ahead + 0.001  # instants are stored rounded down

    def covers(self, earliest: float, latest: float) -> bool:
        return self._began <= latest and earliest <= self._ended


def subject_of(automation: Row) -> str:
    return orjson.dumps([automation["workspace_path"], stored.definition_of(automation).watch]).decode()


class Watch:
    def __init__(self, ctx: Context, automation: Row) -> None:
        """Goes on from what is stored. Where nothing is, the files that are there now are taken as known."""
        self._ctx, self.id, self.name = ctx.for_owner(automation), automation["id"], automation["name"]
        self.subject = subject_of(automation)
        self.problems: list[str] = []
        self._changes: dict[str, _Change] = {}
        self._last_scan: float | None = None
        before, self._known = watched.load(ctx.db, self.id)
        if before != self.subject:
            self._begin(before)

    def scanner(self, subject: str | None = None) -> Callable[[], Scan]:
        """It can be called in another thread."""
        workspace, patterns = orjson.loads(subject or self.subject)
        return partial(Scan, workspace, patterns, self._ctx.home.root, bounds.disk_at(self._ctx, workspace))

    def _begin(self, before: str | None) -> None:
        # After an edit, a file that the old globs matched too keeps its place: if it was owed a run, it still is.
        same_place = before and orjson.loads(before)[0] == orjson.loads(self.subject)[0]
        self._last_scan = None if same_place else time.time()
        found = self.scanner()().files
        old = self.scanner(before)().files if same_place else {}
        stamps = {path: self._known.get(path) if path in old else file.stamp for path, file in found.items()}
        self._known = {path: stamp for path, stamp in stamps.items() if stamp}
        with self._ctx.db.transaction():
            watched.begin(self._ctx.db, self.id, self.subject, self._known)

    def take(self, scan: Scan, began: float) -> float | None:
        """Queues the files that have settled. `began` dates the scan. Returns the seconds until more may have."""
        self._note_changes(scan, began)
        if lost := [path for path in self._known if scan.has_lost(path)]:
            with self._ctx.db.transaction():
                watched.forget(self._ctx.db, self.id, lost)
            for path in lost:
                del self._known[path]
        settle = limits.SETTLE_TIME.total_seconds()
        # Counted to the start of the scan, since that is how old its news may be.
        settled_by = time.monotonic() - max(time.time() - began, 0) - settle
        ready = [path for path, change in self._changes.items() if change.seen <= settled_by]
        ready.sort(key=lambda path: (self._changes[path].file.changed, path))
        automation = automations.get(self._ctx.db, self.id)
        room = occurrences.room(self._ctx, automation) if ready else _BATCH
        if batch := ready[: min(room, _BATCH)]:
            self._queue(automation, batch, scan)
        full = [] if room else [f"{limits.QUEUED_EVENTS:,} runs wait already. More files are queued as those end."]
        self._report(automation, scan.problems + full)
        if full:
            return settle
        return min((max(change.seen - settled_by, 0) for change in self._changes.values()), default=None)

    def _note_changes(self, scan: Scan, began: float) -> None:
        now, seen, changes = time.time(), time.monotonic(), {}
        for path, file in scan.files.items():
            if (change := self._changes.get(path)) and change.file == file:
                changes[path] = change
            elif self._known.get(path) != file.stamp:
                # A share can have a clock of its own, and files in a folder that is moved in keep their dates.
                since = self._last_scan
                if since is None or since - _TICK <= file.changed <= now:
                    at = max(file.changed, since or 0)
                    changes[path] = _Change(file, seen, at, at)
                else:
                    changes[path] = _Change(file, seen, since, now)
        self._changes, self._last_scan = changes, began

    def _queue(self, automation: Row, paths: list[str], scan: Scan) -> None:
        ctx, work = self._ctx, self._work(automation)
        always_writes = cache(partial(self._always_writes, automation, work, scan))
        others = self._others_work(automation, min(self._changes[path].earliest for path in paths))
        chain_of = cache(partial(_chain_of, ctx, self.id))
        with ctx.db.transaction():
            for path in paths:
                change = self._changes[path]
                event: dict[str, Any] = {"path": f"./{path}" if path[0] == "-" else path}  # or it would be an option
                own, beside = (
                    [*dict.fromkeys(each.run["id"] for each in steps if each.covers(change.earliest, change.latest))]
                    for steps in (work, others)
                )
                if own:
                    event["during"] = own[0]
                if beside:
                    event["beside"] = beside[:_MOST_BESIDE]
                if own or beside:
                    event["chain"] = chain_of(*own[:1] or event["beside"])
                loops = echoes.is_loop([*event.get("chain", []), event["path"]], always_writes)
                run = occurrences.enqueue(ctx, automation, "watch", new_id(), event)
                if run and loops:
                    why = (
                        f"{path!r} looks like its own writing: run after run has changed a file that it watches. "
                        "Narrow its `watch`, or write elsewhere"
                    )
                    occurrences.set_aside(ctx, automation, run, "loop", why)
                watched.keep(ctx.db, self.id, path, change.file.stamp)
        for path in paths:
            self._known[path] = self._changes.pop(path).file.stamp

    def _work(self, automation: Row) -> list[_Work]:
        definition = stored.definition_of(automation)
        if definition.kind == "prompt" and definition.tier == "read_only" and not definition.check:
            return []
        clock_ahead = self._ctx.now().timestamp() - time.time()
        return [_Work(row, clock_ahead) for row in watched.work(self._ctx.db, automation["id"], _STEPS_RECALLED)]

    def _others_work(self, automation: Row, since: float) -> list[_Work]:
        """Of the owner's other automations that events start, since a loop can pass through those."""
        db, ago = self._ctx.db, timedelta(seconds=time.time() - since + 1)
        ids = watched.lately_at_work(db, automation["owner"], iso(self._ctx.now() - ago))
        work: list[_Work] = []
        for other in (automations.get(db, id) for id in ids if id != self.id):
            with contextlib.suppress(Unreadable):
                work += self._work(other)
        return work

    def _always_writes(self, automation: Row, work: list[_Work], scan: Scan, tests_too: bool) -> bool:
        """Whether a watched file changed during each completed run of its present behaviour."""
        events = watched.latest_events(self._ctx.db, self.id, _STEPS_RECALLED + limits.QUEUED_EVENTS)
        disturbed, taken = {event["during"] for event in events}, {event["path"].removeprefix("./") for event in events}
        # Files that have had no event: those that wait for one, and those that were there at the start.
        times = [(change.earliest, change.latest) for change in self._changes.values()]
        times += [(file.changed, file.changed) for path, file in scan.files.items() if path not in taken]
        by_run = defaultdict(list)
        for each in work:
            if not tests_too and each.run["trigger"] != "watch":
                continue  # its sample may have been a file that is not watched
            if each.run["status"] == Status.COMPLETED and each.run["digest"] == automation["digest"]:
                by_run[each.run["id"]].append(each)
        return all(
            run in disturbed or any(each.covers(*when) for each in steps for when in times)
            for run, steps in by_run.items()
        )

    def _report(self, automation: Row, problems: list[str]) -> None:
        problems = sorted(set(problems))
        if new := [problem for problem in problems if problem not in self.problems]:
            title = f"{self.name} cannot take every file"
            once = f"watch:{self.id}:{self._ctx.stamp()[:10]}:{new[0]}"
            with self._ctx.db.transaction():
                telling.tell(self._ctx, automation, "failure", title, "\n".join(new[:20]), once=once)
        self.problems = problems


def _chain_of(ctx: Context, automation: str, *ids: str) -> list[str]:
    """The automation's own paths that led to these runs, through other automations.

    A run that a person started begins a new chain. A bystander may lead to an older own run, so the newest counts.
    """
    agenda, passed, own = list(ids), set(), {}
    for id in agenda:
        run = runs.get(ctx.db, id)
        if not run or run["trigger"] not in ("watch", "after") or run["automation"] in passed:
            continue
        event = orjson.loads(run["event"])
        if run["automation"] == automation and run["trigger"] == "watch":
            own[run["seq"]] = [*event.get("chain", []), event["path"]]
        else:
            passed.add(run["automation"])
            agenda += event.get("beside", []) if run["trigger"] == "watch" else [event["run"]]
    return own[max(own)] if own else []
