"""Automations and their revisions. A row here is an automation joined with its present revision."""

import re
from collections.abc import Mapping

from rota.store import events
from rota.store.database import Database, Row
from rota.store.within import Within, among

_TABLES = """automations a CROSS JOIN revisions r ON r.automation = a.id AND r.number = a.revision
CROSS JOIN workspaces w ON w.id = a.workspace"""
# Every row begins with the shown columns, so that a long list reads them by position: twice as quick as by name.
_SHOWN = """a.id, a.revision, r.kind, w.path AS workspace_path, a.paused_by, a.terminated, a.scope, a.source, a.held,
r.schedule, a.next_run_at, a.error, a.enabled, a.tested, r.needs_test, a.last_run"""
SHOWN = re.findall(r"(\w+)(?:,|$)", _SHOWN)
_JOINED = f"SELECT {_SHOWN}, r.definition, r.digest, r.lane, a.* FROM {_TABLES}"
# All that a list shows follows from these, since a revision and a workspace's path never change.
_STATE = """id, name, revision, workspace, owner, paused_by, terminated, scope, source, held, next_run_at, error,
enabled, tested, last_run"""


def get(db: Database, id: str) -> Row:
    """Deleted ones too."""
    row: Row = db.one(f"{_JOINED} WHERE a.id = ?", (id,))
    return row


def called(db: Database, name_or_id: str, owner: int | None = None) -> list[Row]:
    """Deleted ones too, the newest first. With an `owner`, only their own are found by name."""
    which = "a.id = ?1 OR (a.name = ?1 AND (?2 IS NULL OR a.owner = ?2))"
    return db.all(f"{_JOINED} WHERE {which} ORDER BY a.created_at DESC", (name_or_id, owner))


def in_workspace(db: Database, workspace: str | None, name_or_id: str) -> Row | None:
    """Not a deleted one."""
    named = "SELECT id FROM automations WHERE workspace = ?1 AND name = ?2 AND deleted_at IS NULL"
    which = f"a.id IN (?2, ({named})) AND +a.workspace = ?1 AND a.deleted_at IS NULL"
    row: Row | None = db.one(f"{_JOINED} WHERE {which}", (workspace, name_or_id))
    return row


def page(db: Database, within: Within, search: str | None, after: str | None, limit: int) -> list[Row]:
    """By name, with only the columns of their state. `after` is the id of the last one of the page before."""
    where = ["a.deleted_at IS NULL", among("a.workspace", within)]
    if search:
        where.append("instr(lower(a.name), lower(:search))")
    if after:
        name = f"SELECT name FROM automations WHERE id = :after AND {among('workspace', within)}"
        where.append(f"(a.name, a.id) > (({name}), :after)")
    values = {"within": within, "search": search, "after": after, "limit": limit}
    sql = f"SELECT {_STATE} FROM automations a WHERE {' AND '.join(where)} ORDER BY a.name, a.id LIMIT :limit"
    return db.all(sql, values)


def _first(which: str, order: str, limit: str) -> str:
    """Chosen from an index alone, so that of a person's many workspaces only the rows that are wanted are read."""
    chosen = f"SELECT rowid FROM automations WHERE {which} ORDER BY {order} LIMIT {limit}"
    return f"{_JOINED} WHERE a.rowid IN ({chosen}) ORDER BY a.{order}"


def due(db: Database, until: str, limit: int, since: str = "", within: Within = None) -> list[Row]:
    which = f"next_run_at > ?1 AND next_run_at <= ?2 AND held IS NULL AND {among('workspace', within, '?3')}"
    return db.all(_first(which, "next_run_at", "?4"), (since, until, within, limit))


def ran_since(db: Database, since: str, within: Within, limit: int) -> list[Row]:
    which = f"deleted_at IS NULL AND last_run_at >= ?1 AND {among('workspace', within, '?2')}"
    return db.all(_first(which, "last_run_at DESC", "?3"), (since, within, limit))


def under_way(db: Database, within: Within, limit: int) -> list[Row]:
    """Those with a run that has not ended."""
    active = "SELECT automation FROM runs INDEXED BY runs_unfinished WHERE finished_at IS NULL"
    return db.all(
        f"{_JOINED} WHERE a.id IN ({active}) AND {among('+a.workspace', within, '?1')} LIMIT ?2", (within, limit)
    )


def next_due(db: Database) -> str | None:
    which = "next_run_at IS NOT NULL AND held IS NULL"
    due: str | None = db.one(f"SELECT min(next_run_at) FROM automations WHERE {which}")[0]
    return due


def planned_after(db: Database, instant: str) -> list[Row]:
    return db.all(f"{_JOINED} WHERE a.planned_at > ? AND a.enabled", (instant,))


def unreadable(db: Database, within: Within) -> list[str]:
    which = f"error IS NOT NULL AND deleted_at IS NULL AND {among('+workspace', within, '?')}"
    return [row[0] for row in db.all(f"SELECT name FROM automations WHERE {which}", (within,))]


def of_owner(db: Database, owner: int) -> list[Row]:
    """Deleted ones too: a run can outlive its automation."""
    return db.all(f"{_JOINED} WHERE {among('a.workspace', owner, '?')}", (owner,))


def reaching(db: Database, folder: str) -> list[Row]:
    """Those that work in this folder, above it or below it, and any with `allow_paths`."""
    overlap = "instr(?1 || '/', rtrim(w.path, '/') || '/') = 1 OR instr(w.path, ?1 || '/') = 1"
    return db.all(f"""{_JOINED} WHERE {overlap} OR instr(r.definition, '"allow_paths"')""", (folder,))


def owner_of(db: Database, id: str) -> int:
    return int(db.one("SELECT owner FROM automations WHERE id = ?", (id,))[0])


def insert(db: Database, columns: Mapping[str, object]) -> None:
    db.insert("automations", columns)


def update(db: Database, id: str, **columns: object) -> None:
    """Writes only the columns named, so that a run that ends never undoes an edit made meanwhile."""
    db.update("automations", columns, "WHERE id = ?", (id,))


def change(db: Database, id: str, what: str, now: str, **columns: object) -> None:
    """An update that people and the scheduler should hear of."""
    workspace = db.update("automations", columns, "WHERE id = ? RETURNING workspace", (id,))[0]["workspace"]
    events.add(db, now, "automation", what, workspace, id)


def add_revision(db: Database, columns: Mapping[str, object]) -> None:
    db.insert("revisions", columns)


def revision(db: Database, id: str, number: int) -> Row:
    row: Row = db.one("SELECT * FROM revisions WHERE automation = ? AND number = ?", (id, number))
    return row


def revisions(db: Database, id: str, before: int, limit: int) -> list[Row]:
    sql = "SELECT * FROM revisions WHERE automation = ? AND number < ? ORDER BY number DESC LIMIT ?"
    return db.all(sql, (id, before, limit))


def alarmed(db: Database, until: str, limit: int) -> list[Row]:
    return db.all(f"{_JOINED} WHERE a.alarm_at <= ? ORDER BY a.alarm_at LIMIT ?", (until, limit))


def next_alarm(db: Database) -> str | None:
    at: str | None = db.one("SELECT min(alarm_at) FROM automations WHERE alarm_at IS NOT NULL")[0]
    return at


def naming(db: Database, owner: int, kind: str) -> list[Row]:
    """Each secret or destination that is named, as `item`, with the `name` of the automation that names it."""
    return db.all(
        """SELECT u.name AS item, a.name FROM sealed_uses u CROSS JOIN automations a ON a.id = u.automation
        WHERE u.owner = ? AND u.kind = ? AND a.deleted_at IS NULL ORDER BY a.name""",
        (owner, kind),
    )


def with_totals(db: Database, within: Within) -> list[Row]:
    return db.all(
        f"""SELECT a.id, a.owner, a.name, a.enabled, a.failures, a.succeeded_at, a.next_run_at, t.runs, t.completed,
        t.failed, t.skipped, t.tokens, t.cost_micros, t.unknown_cost
        FROM automations a LEFT JOIN totals t ON t.scope = a.id AND t.span = 'all'
        WHERE a.deleted_at IS NULL AND {among("a.workspace", within, "?")}""",
        (within,),
    )


def filed(db: Database, workspace: str) -> list[Row]:
    return db.all(
        f"{_JOINED} WHERE a.workspace = ? AND a.source IS NOT NULL AND a.deleted_at IS NULL ORDER BY +a.name",
        (workspace,),
    )


def workspaces_with_files(db: Database) -> set[str]:
    sql = "SELECT DISTINCT workspace FROM automations INDEXED BY automations_filed"
    return {row[0] for row in db.all(f"{sql} WHERE source IS NOT NULL AND deleted_at IS NULL")}


def seen_from(db: Database, owner: int, workspace: str | None, limit: int) -> list[Row]:
    """A workspace's own, and its owner's global ones."""
    which = "a.deleted_at IS NULL AND a.owner = ? AND (a.workspace = ? OR a.scope = 'global')"
    return db.all(f"{_JOINED} WHERE {which} ORDER BY a.name LIMIT ?", (owner, workspace, limit))


def made_by_agents(db: Database, owner: int, since: str, scope: str, workspace: str | None) -> tuple[int, int]:
    """How many a person's agents have made `since`, deleted ones included; and how many are in the scope now."""
    in_scope = "deleted_at IS NULL AND iif(?2 = 'global', scope = 'global', scope != 'global' AND workspace = ?3)"
    counts = f"count(*) FILTER (WHERE created_at > ?1), count(*) FILTER (WHERE {in_scope})"
    sql = f"SELECT {counts} FROM automations WHERE made_by_agent AND owner = ?4"
    lately, present = db.one(sql, (since, scope, workspace, owner))
    return lately, present


def following(db: Database, leader: Row) -> list[Row]:
    """Those whose `after` names it."""
    which = "a.follows IN (?, ?) AND a.workspace = ? AND a.deleted_at IS NULL"
    return db.all(f"{_JOINED} WHERE {which}", (leader["name"], leader["id"], leader["workspace"]))


def listening(db: Database, trigger: str) -> list[Row]:
    return db.all(f"{_JOINED} WHERE a.listens = ? AND a.deleted_at IS NULL", (trigger,))


def with_webhook_key(db: Database, key: str) -> Row | None:
    row: Row | None = db.one(
        f"{_JOINED} WHERE a.webhook_key = ? AND a.listens = 'webhook' AND a.deleted_at IS NULL", (key,)
    )
    return row


def tested_libraries(db: Database) -> list[Row]:
    """Each different `owner`, `workspace` and `library` that automations were tested with."""
    return db.all("SELECT DISTINCT owner, workspace, library FROM automations WHERE library IS NOT NULL")


def tested_with(db: Database, workspace: str, library: str) -> list[Row]:
    return db.all(f"{_JOINED} WHERE a.workspace = ? AND a.library = ?", (workspace, library))
