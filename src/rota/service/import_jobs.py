"""Makes an automation of each old job, once."""

import contextlib
from collections import Counter
from collections.abc import Iterator

from rota.core import limits
from rota.core.definition import Definition
from rota.core.errors import Invalid
from rota.core.import_report import JobReport, System
from rota.core.old_jobs import JobRow, OldJob
from rota.core.states import Reason
from rota.core.times import iso
from rota.core.views import Workspace
from rota.service import bounds, gate, project_files, revising, stored, workspaces
from rota.service.context import Context
from rota.store import automations, imported
from rota.store.database import Row


class _Undo(Exception):
    pass


@contextlib.contextmanager
def writing(ctx: Context, dry_run: bool) -> Iterator[None]:
    """A dry run takes the same steps and then undoes them, so it meets the same refusals."""
    with contextlib.suppress(_Undo), ctx.db.transaction():
        yield
        if dry_run:
            raise _Undo


class Mover:
    def __init__(self, ctx: Context, system: System, workspace: str | None, near: str | None) -> None:
        """`workspace` takes every job; `near` takes those with no folder of their own."""
        self._ctx, self._system, self._workspace, self._near = ctx, system, workspace, near
        self._rows: dict[str, str] = {}  # where each id was first met
        self._names: dict[str, set[str]] = {}  # by folder: those in its files, and those given in this import
        self._namesakes: Counter[tuple[str, str]] = Counter()
        self.definitions: dict[str, Definition] = {}  # of the new automations, by their old ids

    def move(self, row: JobRow) -> JobReport:
        """Call it inside `writing`."""
        report: JobReport = {
            "row": row.row,
            "source_id": row.id,
            "name": row.name,
            "status": "not_imported",
            "reason": None,
            "id": None,
            "workspace_path": None,
            "schedule": None,
            "tier": None,
            "command": None,
            "was_enabled": False,
            "ended": False,
            "to_enable": False,
            "notes": [],
        }
        job, known = row.job, imported.job(self._ctx.db, self._ctx.actor.user, self._system, row.id or "")
        try:
            if isinstance(job, str):
                here = f" It was imported before, as {known['automation']}, which stays as it is." if known else ""
                raise Invalid(job + here)
            if (first := self._rows.setdefault(job.id, row.row)) != row.row:
                raise Invalid(f"It has the same id as {first}. Give it one of its own.")
            report["was_enabled"] = job.was_enabled or bool(known and known["was_enabled"])
            if known:
                id = known["automation"]
                self._catch_up(job, automations.get(self._ctx.db, id), report["notes"])
            else:
                id = self._add(job, report["notes"])
            self._describe(automations.get(self._ctx.db, id), report)
            report["status"] = "already_imported" if known else "imported"
        except Invalid as error:
            report["reason"] = error.message
        return report

    def _add(self, job: OldJob, notes: list[str]) -> str:
        place = self._place(job)
        name = self._free_name(job.definition.name, place)
        notes += job.notes
        if name != job.definition.name:
            notes.append(f"It was called {job.definition.name!r}, which is taken in this workspace.")
        if not (job.folder or self._workspace or job.definition.notify):
            notes.append(f"It ran wherever Pi was open; now it runs in {place['path']}. `--workspace` chooses another.")
        definition = self.definitions[job.id] = job.definition.model_copy(
            update={"name": name, "workspace": place["id"]}
        )
        id = revising.insert(
            self._ctx,
            definition,
            switch_on=False,
            scope="global" if job.is_global else "workspace",
            terminated=job.ended,
            runs_started=job.runs_started,
            anchor=iso(job.anchor or self._ctx.now()),
        )
        imported.add_job(self._ctx.db, self._ctx.actor.user, self._system, job.id, id, job.was_enabled)
        return id

    def _place(self, job: OldJob) -> Workspace:
        if not (folder := self._workspace or job.folder or self._near):
            raise Invalid("It has no folder of its own. Give it one with `--workspace`.")
        try:
            return workspaces.register(self._ctx, folder)
        except Invalid as error:
            cause = error.cause.rstrip(".")
            raise Invalid(f"{cause}. Import again with `--workspace FOLDER` to put it elsewhere.") from None

    def _free_name(self, wanted: str, place: Workspace) -> str:
        path = place["path"]
        if path not in self._names:
            disk = bounds.disk_at(self._ctx, path)
            self._names[path] = set(project_files.read(disk, path, place["id"], self._ctx.settings.timezone).filed)
        while True:
            self._namesakes[path, wanted.lower()] += 1
            number = self._namesakes[path, wanted.lower()]
            suffix = f"-{number}" if number > 1 else ""
            name = wanted[: limits.NAME_CHARS - len(suffix)] + suffix
            if not (name.lower() in self._names[path] or automations.in_workspace(self._ctx.db, place["id"], name)):
                self._names[path].add(name.lower())
                return name

    def _catch_up(self, job: OldJob, row: Row, notes: list[str]) -> None:
        """The old system may have gone on since the last import. What it has done must not be done again here."""
        db, id = self._ctx.db, row["id"]
        if row["deleted_at"]:
            notes.append("It has been deleted in Rota, and stays so.")
            return
        if job.was_enabled:
            imported.note_enabled(db, self._ctx.actor.user, self._system, job.id)
        first = stored.definition_of(automations.revision(db, id, 1))
        if _essence(first, job) != _essence(job.definition, job):
            notes.append(f"It has changed in {self._system} since it was imported. `rota edit` changes it here.")
        if row["terminated"]:
            return
        if job.ended == "once":
            if first.once and first.once == stored.definition_of(row).once:  # a new time is a new wish
                gate.terminate(self._ctx, id, "once")
                gate.drop_queued(self._ctx, id, Reason.PAUSED, lambda trigger: trigger == "once")
        elif not (row["enabled"] or row["paused_by"]) and job.runs_started > row["runs_started"]:
            automations.update(db, id, runs_started=job.runs_started)
            if job.ended:
                gate.terminate(self._ctx, id, job.ended)

    def _describe(self, row: Row, report: JobReport) -> None:
        definition, now = stored.definition_of(row), self._ctx.now()
        report["id"], report["name"], report["workspace_path"] = row["id"], row["name"], row["workspace_path"]
        report["schedule"], report["command"] = row["schedule"], definition.command
        report["tier"] = definition.tier if definition.has_agent else None
        report["ended"] = bool(row["terminated"])
        settled = row["enabled"] or row["paused_by"] or row["terminated"] or row["deleted_at"]
        schedule = stored.schedule_for(row)
        overdue = schedule is not None and not schedule.next_after(now)
        report["to_enable"] = report["was_enabled"] and not settled and not overdue
        if overdue and not settled:
            report["notes"].append("Its time has passed, so it is left off. `rota enable` would fire it at once.")


def _essence(definition: Definition, job: OldJob) -> dict[str, object]:
    """Without what an import decides for itself."""
    ours = {"name", "workspace", "timezone", *(["once"] if job.ended else [])}
    return {key: value for key, value in definition.written().items() if key not in ours}
