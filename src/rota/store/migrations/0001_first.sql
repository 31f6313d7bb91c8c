-- Instants are ISO 8601 text in UTC with milliseconds, which sorts as time does.

CREATE TABLE users (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    role TEXT NOT NULL,
    password TEXT,                 -- its argon2 hash
    disabled_at TEXT,
    removed_at TEXT,               -- disabled for good, and not listed
    last_seen_at TEXT,
    day_budget_micros INTEGER,     -- for all of their automations together
    month_budget_micros INTEGER
);
INSERT INTO users (id, name, role) VALUES (1, 'owner', 'super_admin');

CREATE TABLE credentials (
    id TEXT PRIMARY KEY,
    user INTEGER NOT NULL REFERENCES users,
    kind TEXT NOT NULL,            -- token, session, invitation or link
    scope TEXT NOT NULL,
    label TEXT NOT NULL,
    digest TEXT NOT NULL UNIQUE,   -- of the secret, which is not kept
    issued_by INTEGER NOT NULL REFERENCES users,
    started_with TEXT,             -- the digest of the token that a session came from, and ends with
    created_at TEXT NOT NULL,
    expires_at TEXT,
    used_at TEXT
);
CREATE INDEX credentials_by_user ON credentials (user, kind);

-- Where each person has signed in, the latest last.
CREATE TABLE known_addresses (
    user INTEGER NOT NULL REFERENCES users,
    network TEXT NOT NULL,
    UNIQUE (user, network)
);

CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    at TEXT NOT NULL,
    user INTEGER REFERENCES users,
    by_agent INTEGER NOT NULL,
    action TEXT NOT NULL,
    refused INTEGER NOT NULL,
    owner INTEGER REFERENCES users,         -- of the thing, and so of the entry
    common INTEGER NOT NULL,                -- about people or Rota itself, so that every admin sees it
    address TEXT,
    subject TEXT NOT NULL,
    details TEXT NOT NULL
);
CREATE INDEX audit_by_owner ON audit (owner);
CREATE INDEX audit_by_user ON audit (user);
CREATE INDEX audit_by_time ON audit (at);
CREATE INDEX audit_refusals ON audit (id) WHERE refused;
CREATE INDEX audit_refusals_by_owner ON audit (owner) WHERE refused;

CREATE TABLE facts (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO facts VALUES ('backups', json_array(lower(hex(randomblob(7)))));

-- A folder has a row for each person who uses it. All that is in a workspace belongs to its owner.
CREATE TABLE workspaces (
    id TEXT PRIMARY KEY,
    owner INTEGER NOT NULL REFERENCES users,
    path TEXT NOT NULL,
    created_at TEXT NOT NULL,
    UNIQUE (owner, path)
);

-- Lets a person have workspaces of their own in this one's folder.
CREATE TABLE shares (
    user INTEGER NOT NULL REFERENCES users,
    workspace TEXT NOT NULL REFERENCES workspaces,
    PRIMARY KEY (user, workspace)
) WITHOUT ROWID;

CREATE TABLE automations (
    id TEXT PRIMARY KEY,
    owner INTEGER NOT NULL REFERENCES users,
    workspace TEXT NOT NULL REFERENCES workspaces,
    name TEXT NOT NULL COLLATE NOCASE,
    revision INTEGER NOT NULL,
    enabled INTEGER NOT NULL DEFAULT 0,
    tested INTEGER NOT NULL DEFAULT 0,
    paused_by TEXT,
    keeps_events INTEGER NOT NULL DEFAULT 0,    -- Rota paused it while it was on, so its events wait
    terminated TEXT,
    error TEXT,
    scope TEXT NOT NULL DEFAULT 'workspace',
    source TEXT,                   -- its file in the project
    trusted_digest TEXT,           -- of that file, when it was last trusted
    held TEXT,
    made_by_agent INTEGER NOT NULL DEFAULT 0,
    sponsor TEXT,                  -- the automation whose run made it, and whose daily budget it shares
    library TEXT,                  -- the digests of the items that it was tested with, as JSON
    follows TEXT COLLATE NOCASE,   -- its `after`
    listens TEXT,                  -- watch or webhook
    webhook_key TEXT UNIQUE,
    anchor TEXT NOT NULL,          -- intervals and delays count from here
    next_run_at TEXT,
    planned_at TEXT,               -- the clock when next_run_at was chosen; shows a step backwards
    runs_started INTEGER NOT NULL DEFAULT 0,
    last_run TEXT,                 -- the latest finished run, in brief, as JSON
    last_run_at TEXT,
    failures INTEGER NOT NULL DEFAULT 0,    -- in a row, since it last completed or was enabled
    failure_notice TEXT,           -- the notice that further failures are added to
    troubled INTEGER NOT NULL DEFAULT 0,    -- people were told of trouble, so they are told when it ends
    succeeded_at TEXT,
    alarm_at TEXT,
    run_cost_micros INTEGER,       -- of the last completed run that used a model
    created_at TEXT NOT NULL,
    deleted_at TEXT,
    CHECK (enabled OR next_run_at IS NULL),
    CHECK (NOT enabled OR (terminated IS NULL AND deleted_at IS NULL))
);
CREATE UNIQUE INDEX one_name ON automations (name, owner, workspace) WHERE deleted_at IS NULL;
CREATE INDEX automations_by_name ON automations (name, id);
CREATE INDEX automations_due ON automations (next_run_at) WHERE next_run_at IS NOT NULL AND held IS NULL;
CREATE INDEX automations_with_items ON automations (workspace, library, owner) WHERE library IS NOT NULL;
CREATE INDEX automations_following ON automations (follows) WHERE follows IS NOT NULL;
CREATE INDEX automations_listening ON automations (listens) WHERE listens IS NOT NULL AND deleted_at IS NULL;
CREATE INDEX automations_filed ON automations (workspace) WHERE source IS NOT NULL AND deleted_at IS NULL;
CREATE INDEX automations_by_agents ON automations (owner, created_at) WHERE made_by_agent;
CREATE INDEX automations_alarm ON automations (alarm_at) WHERE alarm_at IS NOT NULL;
CREATE INDEX automations_by_activity ON automations (last_run_at) WHERE deleted_at IS NULL;
CREATE INDEX workspace_by_name ON automations (workspace, name, id);
CREATE INDEX workspace_due ON automations (workspace, next_run_at) WHERE next_run_at IS NOT NULL AND held IS NULL;
CREATE INDEX workspace_by_activity ON automations (workspace, last_run_at) WHERE deleted_at IS NULL;
CREATE INDEX automations_unreadable ON automations (name) WHERE error IS NOT NULL AND deleted_at IS NULL;

CREATE TABLE revisions (
    automation TEXT NOT NULL REFERENCES automations,
    number INTEGER NOT NULL,
    digest TEXT NOT NULL,
    kind TEXT NOT NULL,
    lane TEXT NOT NULL,
    needs_test INTEGER NOT NULL,
    schedule TEXT NOT NULL,        -- in words
    actor TEXT NOT NULL,
    created_at TEXT NOT NULL,
    definition TEXT NOT NULL,
    PRIMARY KEY (automation, number)
);

CREATE TABLE runs (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    automation TEXT NOT NULL,
    revision INTEGER NOT NULL,
    owner INTEGER NOT NULL REFERENCES users,
    workspace TEXT NOT NULL REFERENCES workspaces,
    actor TEXT NOT NULL,
    trigger TEXT NOT NULL,
    occurrence TEXT NOT NULL,
    slots INTEGER NOT NULL DEFAULT 1,       -- one record stands for a stretch of missed slots
    lane TEXT NOT NULL,
    sponsor TEXT,                           -- the automation whose daily budget it is charged to, if not its own
    enables INTEGER NOT NULL DEFAULT 0,     -- a test that enables its automation if it completes
    status TEXT NOT NULL,
    stop_cause TEXT,
    reason TEXT,
    verdict TEXT,
    checked INTEGER NOT NULL DEFAULT 0,
    branch TEXT,
    needs_attention INTEGER NOT NULL DEFAULT 0,
    first_in_line INTEGER NOT NULL DEFAULT 0,
    retry_of TEXT,
    resumable INTEGER NOT NULL DEFAULT 0,   -- waiting, and one of its approvals has been decided
    time_left_ms INTEGER,                   -- on its clock, while it waits
    held_until TEXT,                        -- queued, and waiting for its budget
    scheduled_for TEXT,
    queued_at TEXT NOT NULL,
    started_at TEXT,
    deadline TEXT,
    finished_at TEXT,
    duration_ms INTEGER,
    model TEXT,
    thinking TEXT,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cache_read_tokens INTEGER,
    cache_write_tokens INTEGER,
    cost_micros INTEGER,
    usage_partial INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    summary TEXT,
    output TEXT,
    data TEXT,
    library TEXT,                           -- the digests of the items that it uses, as JSON
    inputs TEXT,
    event TEXT,
    FOREIGN KEY (automation, revision) REFERENCES revisions,
    UNIQUE (automation, occurrence),
    CHECK ((finished_at IS NULL) = (status IN ('queued', 'starting', 'running', 'waiting', 'cancelling')))
);
CREATE UNIQUE INDEX one_executing ON runs (automation) WHERE status IN ('starting', 'running', 'cancelling');
CREATE INDEX runs_unfinished ON runs (automation) WHERE finished_at IS NULL;
CREATE INDEX runs_queued ON runs (lane, owner, seq) WHERE status = 'queued' AND first_in_line;
CREATE INDEX runs_resumable ON runs (seq) WHERE resumable AND status = 'waiting';
CREATE INDEX runs_held ON runs (held_until) WHERE held_until IS NOT NULL AND status = 'queued';
CREATE INDEX runs_by_automation ON runs (automation, seq);
CREATE INDEX runs_by_workspace ON runs (workspace, seq);
CREATE INDEX runs_by_status ON runs (status, seq);
CREATE INDEX runs_by_automation_status ON runs (automation, status, seq);
CREATE INDEX runs_by_workspace_status ON runs (workspace, status, seq);
CREATE INDEX runs_by_time ON runs (queued_at);
-- These hold what else a list may ask for, so that only the runs that it shows are read.
CREATE INDEX runs_needing_attention ON runs (seq, status, automation, workspace) WHERE needs_attention;
CREATE INDEX workspace_needing_attention ON runs (workspace, seq, status) WHERE needs_attention;

-- The last three columns let a search in one place skip the matches in all others.
CREATE VIRTUAL TABLE run_text USING fts5 (
    output, error, automation, workspace, status, content = runs, content_rowid = seq, columnsize = 0
);
CREATE VIRTUAL TABLE run_words USING fts5vocab (run_text, instance);

CREATE TABLE steps (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    reason TEXT,
    exit_code INTEGER,
    needs TEXT NOT NULL DEFAULT '[]',
    attempts INTEGER NOT NULL DEFAULT 0,
    reused INTEGER NOT NULL DEFAULT 0,
    fingerprint TEXT,                       -- of what it did and was given
    has_exact INTEGER NOT NULL DEFAULT 0,   -- its exact output differs from `output`, and is in a file
    expires_at TEXT,
    started_at TEXT,
    finished_at TEXT,
    model TEXT,
    thinking TEXT,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cache_read_tokens INTEGER,
    cache_write_tokens INTEGER,
    cost_micros INTEGER,
    usage_partial INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    output TEXT,
    verdict TEXT,
    question TEXT,
    summary TEXT,
    remember TEXT,
    stderr TEXT,
    worker TEXT,                            -- that took its last try
    waits TEXT,                             -- why no worker has taken it yet
    data TEXT,
    UNIQUE (run, id)
);
CREATE INDEX steps_waiting ON steps (expires_at) WHERE status = 'waiting';

-- Each try of a step that is meant for a worker. Its id is that of its Temporal activity.
CREATE TABLE assignments (
    id TEXT PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    step TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    after_stop INTEGER NOT NULL,            -- a clean-up, which the run's stop does not stop
    offered_at TEXT NOT NULL,
    taken_at TEXT,
    worker TEXT,
    holder TEXT,                            -- chosen by the worker that took it, and shown with each request
    micros INTEGER NOT NULL DEFAULT 0,      -- what has been charged for it
    tokens INTEGER NOT NULL DEFAULT 0,
    unpriced_tokens INTEGER NOT NULL DEFAULT 0,
    UNIQUE (run, step, attempt)
);

-- What the items of a run with an approval, or on workers, declared when it began, so that its graph can be made again.
CREATE TABLE run_items (
    run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    items BLOB NOT NULL
);

CREATE TABLE trusted_items (
    workspace TEXT NOT NULL REFERENCES workspaces,
    item TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (workspace, item)
) WITHOUT ROWID;

-- Each content of a user's library item that was submitted. Content with no row is a draft.
CREATE TABLE reviews (
    owner INTEGER NOT NULL REFERENCES users,
    item TEXT NOT NULL,
    digest TEXT NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('submitted', 'approved', 'rejected')),
    note TEXT,
    submitted_at TEXT NOT NULL,
    reviewer INTEGER REFERENCES users,
    comment TEXT,
    decided_at TEXT,
    UNIQUE (owner, item, digest)
);

-- What was last approved of each, as a JSON object of paths and texts.
CREATE TABLE approved_items (
    owner INTEGER NOT NULL REFERENCES users,
    item TEXT NOT NULL,
    digest TEXT NOT NULL,
    files TEXT NOT NULL,
    UNIQUE (owner, item)
);

CREATE TABLE promoted_items (
    item TEXT PRIMARY KEY,
    author INTEGER NOT NULL REFERENCES users,
    digest TEXT NOT NULL
) WITHOUT ROWID;

-- The files that a `watch` has had a run for, or found there when it began, as they were then.
CREATE TABLE watched_files (
    automation TEXT NOT NULL REFERENCES automations,
    path TEXT NOT NULL,
    stamp TEXT NOT NULL,
    PRIMARY KEY (automation, path)
) WITHOUT ROWID;

-- Webhook deliveries that have had their run, which a restore then took out of history.
CREATE TABLE forgotten_deliveries (
    automation TEXT NOT NULL,
    occurrence TEXT NOT NULL,
    run TEXT NOT NULL,
    PRIMARY KEY (automation, occurrence)
) WITHOUT ROWID;

CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at TEXT NOT NULL,
    kind TEXT NOT NULL,
    change TEXT NOT NULL,
    workspace TEXT,
    automation_id TEXT,
    run TEXT,
    owner INTEGER                  -- whose it is, if no workspace says so
);
CREATE INDEX events_by_run ON events (run) WHERE run IS NOT NULL;
CREATE INDEX events_of_no_run ON events (at) WHERE run IS NULL;

CREATE TABLE notices (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    owner INTEGER NOT NULL REFERENCES users,
    workspace TEXT NOT NULL,
    automation TEXT REFERENCES automations,
    run TEXT,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    count INTEGER NOT NULL DEFAULT 1,
    once TEXT UNIQUE,              -- what is told only once has a key here
    created_at TEXT NOT NULL,
    is_global INTEGER NOT NULL,    -- its automation is, so an open Pi shows it in every project
    shown_at TEXT,                 -- in an open Pi
    read_at TEXT
);
CREATE INDEX notices_unshown ON notices (owner, is_global, workspace, seq) WHERE shown_at IS NULL AND read_at IS NULL;
CREATE INDEX notices_by_run ON notices (run) WHERE run IS NOT NULL;
CREATE INDEX notices_unread ON notices (owner, seq) WHERE read_at IS NULL;
CREATE INDEX notices_of_no_automation ON notices (owner, kind) WHERE automation IS NULL AND read_at IS NULL;
CREATE INDEX notices_by_owner ON notices (owner, seq);

CREATE TABLE deliveries (
    seq INTEGER PRIMARY KEY,
    notice TEXT NOT NULL REFERENCES notices (id) ON DELETE CASCADE,
    owner INTEGER NOT NULL REFERENCES users,    -- the destination's
    destination TEXT NOT NULL COLLATE NOCASE,
    status TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    next_attempt_at TEXT,
    delivered_at TEXT,
    UNIQUE (notice, owner, destination),
    CHECK ((status = 'pending') = (next_attempt_at IS NOT NULL))
);
CREATE INDEX deliveries_pending ON deliveries (owner, destination, next_attempt_at) WHERE next_attempt_at IS NOT NULL;

-- Jobs that came from another system, by their id there, so that importing again adds nothing twice.
CREATE TABLE imported (
    owner INTEGER NOT NULL REFERENCES users,
    system TEXT NOT NULL,
    id TEXT NOT NULL,
    automation TEXT NOT NULL REFERENCES automations,
    was_enabled INTEGER NOT NULL,
    PRIMARY KEY (owner, system, id)
) WITHOUT ROWID;
CREATE INDEX imported_as ON imported (automation);

-- Secrets, and the URLs of destinations. The key is in a file of its own, so a copy of the store gives none away.
CREATE TABLE sealed (
    owner INTEGER NOT NULL REFERENCES users,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    label TEXT,
    value BLOB NOT NULL,
    updated_at TEXT NOT NULL,
    PRIMARY KEY (owner, kind, name)
);

-- The secrets and destinations that each automation's present revision names.
CREATE TABLE sealed_uses (
    automation TEXT NOT NULL REFERENCES automations,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    owner INTEGER NOT NULL REFERENCES users,
    PRIMARY KEY (automation, kind, name)
) WITHOUT ROWID;
CREATE INDEX sealed_uses_by_owner ON sealed_uses (owner, kind);
CREATE TRIGGER note_sealed_uses AFTER INSERT ON revisions BEGIN
    DELETE FROM sealed_uses WHERE automation = new.automation;
    INSERT INTO sealed_uses SELECT DISTINCT a.id, keys.column1, named.value, a.owner FROM automations a,
    (VALUES ('secret', '$.secrets'), ('secret', '$.webhook_secret'), ('destination', '$.deliver')) keys,
    json_each(new.definition, keys.column2) named WHERE a.id = new.automation AND named.type = 'text';
END;

-- Other daemons, which requests are forwarded to. Nothing of theirs is kept here.
CREATE TABLE machines (
    name TEXT PRIMARY KEY,
    url TEXT NOT NULL,
    ca TEXT                        -- a private CA's certificate
);

-- What an automation carries from one completed run to the next.
CREATE TABLE carried (
    automation TEXT PRIMARY KEY REFERENCES automations,
    memory TEXT NOT NULL DEFAULT '',
    seen_digest TEXT,
    seen_text TEXT
);

-- Written after each model call, so that runs in flight, and runs lost in a crash, count against budgets.
CREATE TABLE spending (
    scope TEXT NOT NULL,           -- '*', 'user:ID' or an automation's id
    span TEXT NOT NULL,            -- a local date, or for the first two a month
    micros INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    unpriced_tokens INTEGER NOT NULL,
    PRIMARY KEY (scope, span)
) WITHOUT ROWID;

-- Sums over finished runs, kept as runs finish, so that they outlive pruning and cost the same at any size.
CREATE TABLE totals (
    scope TEXT NOT NULL,           -- '*', a workspace's id or an automation's
    span TEXT NOT NULL,            -- a local date or 'all'; for an automation also '7d' and '30d'
    workspace TEXT,                -- set on an automation's rows only
    runs INTEGER NOT NULL,
    completed INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    skipped INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    cost_micros INTEGER NOT NULL,
    unknown_tokens INTEGER NOT NULL,
    unknown_cost INTEGER NOT NULL,
    PRIMARY KEY (scope, span)
) WITHOUT ROWID;
CREATE INDEX costliest ON totals (span, cost_micros, runs) WHERE workspace IS NOT NULL;
CREATE INDEX costliest_in_workspace ON totals (workspace, span, cost_micros, runs) WHERE workspace IS NOT NULL;

CREATE TABLE durations (
    scope TEXT NOT NULL,           -- '*' or a workspace's id
    span TEXT NOT NULL,
    bucket INTEGER NOT NULL,       -- milliseconds, rounded to within 2%
    runs INTEGER NOT NULL,
    PRIMARY KEY (scope, span, bucket)
) WITHOUT ROWID;

-- Present counts, kept by triggers for the same reason.
CREATE TABLE counts (
    workspace TEXT PRIMARY KEY,
    automations INTEGER NOT NULL DEFAULT 0,
    enabled INTEGER NOT NULL DEFAULT 0,
    needs_attention INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE TRIGGER count_workspace AFTER INSERT ON workspaces BEGIN
    INSERT INTO counts (workspace) VALUES (new.id);
END;
CREATE TRIGGER count_new_automation AFTER INSERT ON automations BEGIN
    UPDATE counts SET automations = automations + 1, enabled = enabled + new.enabled WHERE workspace = new.workspace;
END;
CREATE TRIGGER count_changed_automation AFTER UPDATE OF enabled, deleted_at, workspace ON automations BEGIN
    UPDATE counts SET automations = automations - (old.deleted_at IS NULL), enabled = enabled - old.enabled
    WHERE workspace = old.workspace;
    UPDATE counts SET automations = automations + (new.deleted_at IS NULL), enabled = enabled + new.enabled
    WHERE workspace = new.workspace;
END;
CREATE TRIGGER count_attention AFTER UPDATE OF needs_attention ON runs WHEN new.needs_attention != old.needs_attention BEGIN
    UPDATE counts SET needs_attention = needs_attention + new.needs_attention - old.needs_attention
    WHERE workspace = new.workspace;
END;
-- Each automation has two lines of queued runs, a person's and its trigger's. Only the first of a line can start, so
-- finding the next run does not walk past thousands of events that wait behind one.
CREATE TRIGGER join_line AFTER INSERT ON runs WHEN new.status = 'queued' BEGIN
    UPDATE runs SET first_in_line = 1 WHERE seq = new.seq AND seq = (
        SELECT seq FROM runs WHERE automation = new.automation AND status = 'queued'
        AND (trigger = 'manual') = (new.trigger = 'manual') ORDER BY seq LIMIT 1
    );
END;
CREATE TRIGGER leave_line AFTER UPDATE OF status ON runs WHEN old.status = 'queued' AND old.first_in_line BEGIN
    UPDATE runs SET first_in_line = 1 WHERE seq = (
        SELECT seq FROM runs WHERE automation = new.automation AND status = 'queued'
        AND (trigger = 'manual') = (new.trigger = 'manual') ORDER BY seq LIMIT 1
    );
END;
CREATE TRIGGER forget_run AFTER DELETE ON runs BEGIN
    UPDATE counts SET needs_attention = needs_attention - old.needs_attention WHERE workspace = old.workspace;
    INSERT INTO run_text (run_text, rowid, output, error, automation, workspace, status)
    SELECT 'delete', old.seq, old.output, old.error, old.automation, old.workspace, old.status
    WHERE coalesce(old.output, '') != '' OR old.error IS NOT NULL;
    DELETE FROM events WHERE run = old.id;
    DELETE FROM notices WHERE run = old.id AND kind = 'result'
    AND NOT EXISTS (SELECT 1 FROM deliveries WHERE notice = notices.id AND status = 'pending');
END;
CREATE TRIGGER index_run AFTER UPDATE OF finished_at ON runs WHEN coalesce(new.output, '') != '' OR new.error IS NOT NULL BEGIN
    INSERT INTO run_text (rowid, output, error, automation, workspace, status)
    VALUES (new.seq, new.output, new.error, new.automation, new.workspace, new.status);
END;
