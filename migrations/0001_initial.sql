-- Poll cursors, schedules and cached lookups, as JSON.
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;

-- Small, so that listing every report stays quick. The long texts are in `documents`.
CREATE TABLE reports (
    id TEXT PRIMARY KEY,
    summary TEXT NOT NULL,
    -- The verdict in brief, as `store::Standing`.
    standing TEXT NOT NULL,
    muted INTEGER NOT NULL DEFAULT 0,
    -- 'complete', 'needed' before it can be judged, or 'retry' for a link that failed.
    details TEXT NOT NULL,
    runnable INTEGER NOT NULL,
    -- The newest build that the bot knew when it first saw these reproducers.
    known_build INTEGER NOT NULL,
    -- The builds and rules that the verdict is complete for. Any other value makes it due.
    assessed_for TEXT NOT NULL DEFAULT '',
    -- The builds that the archive should keep for it.
    witness INTEGER,
    last_failure INTEGER
) STRICT;
CREATE INDEX reports_due ON reports (assessed_for) WHERE runnable;
CREATE INDEX reports_by_signature ON reports (standing ->> 'signature');
CREATE INDEX reports_incomplete ON reports (details) WHERE details != 'complete';

CREATE TABLE documents (
    id TEXT PRIMARY KEY REFERENCES reports,
    report TEXT NOT NULL,
    extraction TEXT NOT NULL,
    finding TEXT
) STRICT;

CREATE TABLE verdict_changes (
    id INTEGER PRIMARY KEY,
    report TEXT NOT NULL REFERENCES reports,
    at TEXT NOT NULL,
    verdict TEXT NOT NULL
) STRICT;

CREATE TABLE builds (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    channel TEXT NOT NULL,
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    build TEXT NOT NULL,
    UNIQUE (channel, name, digest)
) STRICT;

CREATE TABLE reproducers (id INTEGER PRIMARY KEY, fingerprint TEXT NOT NULL UNIQUE) STRICT;

-- Most nights repeat the night before, so a run only points at its answer.
CREATE TABLE answers (id INTEGER PRIMARY KEY, fingerprint TEXT NOT NULL UNIQUE, answer TEXT NOT NULL) STRICT;

CREATE TABLE runs (
    reproducer INTEGER NOT NULL REFERENCES reproducers,
    build INTEGER NOT NULL REFERENCES builds,
    answer INTEGER NOT NULL REFERENCES answers,
    PRIMARY KEY (reproducer, build)
) STRICT, WITHOUT ROWID;

CREATE TABLE fixes (
    issue INTEGER NOT NULL,
    sha TEXT NOT NULL,
    pull INTEGER,
    merged_at TEXT,
    PRIMARY KEY (issue, sha)
) STRICT;

-- A commit's hash, or '#' and the number of a pull request.
CREATE TABLE reverts (target TEXT PRIMARY KEY) STRICT;

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY,
    report TEXT NOT NULL REFERENCES reports,
    event TEXT NOT NULL,
    key TEXT NOT NULL,
    build_before INTEGER,
    build_after INTEGER,
    trigger_build INTEGER,
    state TEXT NOT NULL,
    note TEXT NOT NULL,
    body TEXT NOT NULL,
    attempted INTEGER NOT NULL,
    edited INTEGER NOT NULL,
    github_id INTEGER,
    created_at TEXT NOT NULL,
    sent_at TEXT,
    UNIQUE (report, key)
) STRICT;

CREATE TABLE commands (
    remark INTEGER PRIMARY KEY,
    report TEXT NOT NULL REFERENCES reports,
    author TEXT NOT NULL,
    verb TEXT NOT NULL,
    seen_at TEXT NOT NULL,
    historical INTEGER NOT NULL,
    -- 'new', 'accepted' once it is allowed, then 'answered'; or 'ignored'.
    stage TEXT NOT NULL
) STRICT;
