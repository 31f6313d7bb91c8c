"""What a restore must not forget, taken from the store that it replaces: what was revoked, spent and delivered.

The fact `backups` has an id for each backup since which the store knows all that. A backup's own is the last in its
copy. So a store that is older than the backup, such as one from a disk image, is not taken for its future.
"""

import contextlib
import sqlite3
from pathlib import Path

from rota.core.policy import ROLES
from rota.store.database import Database, new_id
from rota.store.restored import ACCESS_STANDS, UNSHARED

_RANK = f"instr(',{','.join(ROLES)},', ',' || {{}}.role || ',')"
_LOWER = "coalesce(min(users.{0}, later.{0}), users.{0}, later.{0})"
# Rights only shrink. An id can be given again after a restore, so a person is known by id and name.
_CARRY = f"""
DELETE FROM credentials WHERE digest NOT IN (SELECT digest FROM old.credentials);
INSERT OR REPLACE INTO main.facts SELECT '{UNSHARED}', json_group_array(path) FROM (
    SELECT path FROM old.shares JOIN old.workspaces w ON w.id = workspace JOIN old.users u ON u.id = user
    WHERE role = 'member' AND (user, workspace) NOT IN (SELECT user, workspace FROM main.shares)
    UNION SELECT folder.value FROM old.facts, json_each(facts.value) folder WHERE name = '{UNSHARED}'
);
DELETE FROM shares WHERE (user, workspace) NOT IN (SELECT user, workspace FROM old.shares);
UPDATE users SET password = NULL;
UPDATE users SET
    password = later.password,
    last_seen_at = coalesce(later.last_seen_at, users.last_seen_at),
    disabled_at = coalesce(users.disabled_at, later.disabled_at),
    removed_at = coalesce(users.removed_at, later.removed_at),
    role = iif({_RANK.format("later")} < {_RANK.format("users")}, later.role, users.role),
    day_budget_micros = {_LOWER.format("day_budget_micros")},
    month_budget_micros = {_LOWER.format("month_budget_micros")}
FROM old.users later WHERE (later.id, later.name) = (users.id, users.name);

UPDATE automations SET webhook_key = later.webhook_key
FROM old.automations later WHERE later.id = automations.id AND later.webhook_key != automations.webhook_key;
UPDATE automations SET enabled = 0, keeps_events = 0, next_run_at = NULL, alarm_at = NULL, paused_by = 'user'
FROM old.automations later WHERE later.id = automations.id AND (automations.enabled OR automations.keeps_events)
AND automations.deleted_at IS NULL
AND ((later.paused_by NOTNULL AND NOT later.keeps_events) OR later.deleted_at NOTNULL);
UPDATE automations SET enabled = 0, keeps_events = 1, next_run_at = NULL, alarm_at = NULL, paused_by = 'unshared'
WHERE enabled AND id IN (SELECT id FROM old.automations WHERE paused_by = 'unshared');

INSERT INTO spending SELECT * FROM old.spending
WHERE scope NOT LIKE 'user:%' OR scope IN (SELECT 'user:' || id FROM main.users)
ON CONFLICT DO UPDATE SET micros = max(micros, excluded.micros), tokens = max(tokens, excluded.tokens),
unpriced_tokens = max(unpriced_tokens, excluded.unpriced_tokens);

INSERT OR IGNORE INTO forgotten_deliveries SELECT * FROM old.forgotten_deliveries;
INSERT OR IGNORE INTO forgotten_deliveries SELECT automation, occurrence, id FROM old.runs later
WHERE trigger = 'webhook' AND started_at NOTNULL AND NOT EXISTS (SELECT 1 FROM main.runs WHERE id = later.id);
"""
_KNOWS = """
SELECT 1 FROM old.facts theirs, json_each(theirs.value) known, main.facts ours
WHERE theirs.name = 'backups' AND ours.name = 'backups' AND known.value = json_extract(ours.value, '$[#-1]')
"""
_ADD_ID = "UPDATE main.facts SET value = json_insert(value, '$[#]', ?) WHERE name = 'backups'"


def note_backup(db: Database) -> None:
    """Just before the store is copied."""
    db.all(_ADD_ID, (new_id(),))


def carry(copy: Path, replaced: Path, vouched: bool) -> bool:
    """False if `replaced` is missing, damaged, older or another home's. Access then stands only if `vouched` for."""
    with contextlib.closing(sqlite3.connect(copy.as_uri(), isolation_level=None, uri=True)) as connection:
        try:
            connection.execute("ATTACH ? AS old", (f"{replaced.as_uri()}?mode=ro",))
            if knows := bool(connection.execute(_KNOWS).fetchone()):
                connection.executescript(f"BEGIN; {_CARRY} COMMIT")
        except sqlite3.DatabaseError:
            connection.rollback()
            knows = False
        if not knows:
            connection.execute("UPDATE main.facts SET value = '[]' WHERE name = 'backups'")
        connection.execute(_ADD_ID, (new_id(),))  # for a copy that is made by hand
        connection.execute("DELETE FROM main.facts WHERE name = ?", (ACCESS_STANDS,))
        if knows or vouched:
            connection.execute("INSERT INTO main.facts VALUES (?, '1')", (ACCESS_STANDS,))
    return knows
