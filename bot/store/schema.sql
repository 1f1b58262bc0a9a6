CREATE TABLE IF NOT EXISTS threads (
    name       TEXT PRIMARY KEY,
    -- NULL for a terminal's thread, which no worker takes
    repository TEXT AS (iif(name GLOB 'local:*', NULL, substr(name, 1, instr(name || '#', '#') - 1))) STORED,
    alias      TEXT,                        -- the thread that this one leads to
    unfinished INTEGER NOT NULL DEFAULT 0,
    pinned     INTEGER NOT NULL DEFAULT 0,
    touched    REAL NOT NULL,
    due        REAL,                        -- while it is held, the end of the lease
    token      TEXT,
    claimed    REAL,
    commits    INTEGER NOT NULL DEFAULT 0,  -- the last change made under this token
    failures   INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS threads_due ON threads (repository, due) WHERE due IS NOT NULL;
CREATE INDEX IF NOT EXISTS threads_held ON threads (repository, due) WHERE token IS NOT NULL;
CREATE INDEX IF NOT EXISTS threads_alias ON threads (alias) WHERE alias IS NOT NULL;

CREATE TABLE IF NOT EXISTS states (
    thread TEXT PRIMARY KEY REFERENCES threads ON DELETE CASCADE,
    state  TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS inbox (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    thread     TEXT NOT NULL,
    body       TEXT NOT NULL,
    received   REAL NOT NULL,
    key        TEXT
);
CREATE INDEX IF NOT EXISTS inbox_thread ON inbox (thread, received);

CREATE TABLE IF NOT EXISTS runs (
    id     TEXT PRIMARY KEY,
    thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE
);
CREATE INDEX IF NOT EXISTS runs_thread ON runs (thread);

CREATE TABLE IF NOT EXISTS entries (
    run      TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    entry    TEXT NOT NULL,
    PRIMARY KEY (run, position)
);

CREATE TABLE IF NOT EXISTS blobs (
    run  TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    hash TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (run, hash)
);

CREATE TABLE IF NOT EXISTS run_rows (
    run        TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    started    REAL NOT NULL,
    repository TEXT NOT NULL,
    outcome    TEXT NOT NULL,
    counts     TEXT NOT NULL,               -- JSON: its share of the table `counts`
    text       TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS run_rows_started ON run_rows (started, run);
CREATE INDEX IF NOT EXISTS run_rows_repository ON run_rows (repository, started, run);
CREATE INDEX IF NOT EXISTS run_rows_outcome ON run_rows (outcome, started, run);
CREATE INDEX IF NOT EXISTS run_rows_both ON run_rows (repository, outcome, started, run);

CREATE TABLE IF NOT EXISTS repositories (name TEXT PRIMARY KEY, served REAL NOT NULL DEFAULT 0) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS know_repository AFTER INSERT ON threads WHEN new.repository IS NOT NULL
BEGIN
    INSERT INTO repositories (name) VALUES (new.repository) ON CONFLICT DO NOTHING;
END;

CREATE TABLE IF NOT EXISTS keys (key TEXT PRIMARY KEY, until REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS statuses (name TEXT PRIMARY KEY, text TEXT NOT NULL, until REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS counts (name TEXT PRIMARY KEY, total REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS spending (
    repository TEXT NOT NULL,
    day        TEXT NOT NULL,
    total      REAL NOT NULL,
    PRIMARY KEY (repository, day)
) WITHOUT ROWID;
