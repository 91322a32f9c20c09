-- Format 2: runs are stored as they happened, and outcomes are derived from them.

-- Format 1 kept only conclusions. They stay, for the builds on which nothing is run again.
ALTER TABLE runs RENAME TO inherited;
UPDATE answers SET answer = json_set(answer, '$.runs', 0, '$.failures', 0)
    WHERE answer ->> 'forked' AND answer ->> 'runs' = 1;

-- Jobs and outputs are JSON, packed with zlib, and each is stored once.
CREATE TABLE jobs (id INTEGER PRIMARY KEY, fingerprint TEXT NOT NULL UNIQUE, job BLOB NOT NULL) STRICT;
CREATE TABLE outputs (id INTEGER PRIMARY KEY, fingerprint TEXT NOT NULL UNIQUE, output BLOB NOT NULL) STRICT;
CREATE TABLE limits (id INTEGER PRIMARY KEY, limits TEXT NOT NULL UNIQUE) STRICT;

-- Rows are only ever added. `reproducer` is the report's own, also where the job is a variation of it.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    reproducer INTEGER NOT NULL REFERENCES reproducers,
    build INTEGER NOT NULL REFERENCES builds,
    job INTEGER NOT NULL REFERENCES jobs,
    limits INTEGER NOT NULL REFERENCES limits,
    output INTEGER NOT NULL REFERENCES outputs,
    took_ms INTEGER NOT NULL,
    times INTEGER NOT NULL
) STRICT;
CREATE INDEX runs_by_reproducer ON runs (reproducer);

-- The job seemed to do on `build` what it did on `since`.
CREATE TABLE unchanged (
    reproducer INTEGER NOT NULL REFERENCES reproducers,
    job INTEGER NOT NULL REFERENCES jobs,
    build INTEGER NOT NULL REFERENCES builds,
    since INTEGER NOT NULL REFERENCES builds,
    PRIMARY KEY (reproducer, job, build)
) STRICT, WITHOUT ROWID;

CREATE TABLE stand_ins (
    id INTEGER PRIMARY KEY,
    reproducer INTEGER NOT NULL REFERENCES reproducers,
    stand_in TEXT NOT NULL
) STRICT;
CREATE INDEX stand_ins_by_reproducer ON stand_ins (reproducer);

ALTER TABLE reverts ADD COLUMN merged_at TEXT;
CREATE INDEX verdict_changes_by_report ON verdict_changes (report);

-- Stored verdicts get the doubts that their fields show, until the next sweep assesses them again.
ALTER TABLE reports RENAME COLUMN standing TO brief;
ALTER TABLE documents RENAME COLUMN finding TO assessment;
UPDATE documents SET assessment = json_set(
    assessment,
    '$.unfinished', json('true'),
    '$.doubts', json((
        SELECT json_group_array(doubt) FROM (
            SELECT 'no-witness' AS doubt WHERE assessment ->> 'verdict' = 'not-reproduced'
            UNION ALL SELECT 'too-few-runs' WHERE assessment ->> 'verdict' != 'not-reproduced'
            UNION ALL SELECT 'no-assertions'
                WHERE assessment ->> 'verdict' != 'regressed' AND NOT assessment ->> 'assertions'
            UNION ALL SELECT 'rewritten'
                WHERE assessment ->> 'verdict' != 'regressed' AND assessment ->> 'update' NOT NULL
        )
    ))
) WHERE assessment ->> 'verdict' IN ('fixed', 'rejected', 'regressed', 'not-reproduced');
UPDATE reports SET assessed_for = '', brief = json_set(
    brief, '$.doubts', json(coalesce((SELECT assessment -> 'doubts' FROM documents WHERE id = reports.id), '[]'))
);

-- The outbox's notes become typed reasons, as JSON.
ALTER TABLE outbox ADD COLUMN was_draft INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outbox ADD COLUMN reason TEXT;
UPDATE outbox SET
    was_draft = state IN ('draft', 'approved') OR note LIKE 'the draft no longer holds%',
    reason = CASE
        WHEN note = '' THEN NULL
        WHEN note = 'the report is not on GitHub' THEN '"not-on-github"'
        WHEN note = 'the bot never saw the crash' THEN '{"doubts":["no-witness"]}'
        WHEN note = 'the report does not speak of a crash' THEN '{"doubts":["not-about-a-crash"]}'
        WHEN note = 'it could not be confirmed by repeated runs' THEN '{"doubts":["too-few-runs"]}'
        WHEN note = 'the reproducer had to be rewritten' THEN '{"doubts":["rewritten"]}'
        WHEN note LIKE 'the builds have no assertions%' THEN '{"doubts":["no-assertions"]}'
        WHEN note LIKE 'only the dates suggest%' THEN '{"doubts":["fix-may-be-missing"]}'
        WHEN note LIKE 'it tells of a fix%' THEN '"fix-is-held-back"'
        WHEN note LIKE 'both builds were there%' THEN '"old-news"'
        WHEN note LIKE 'the input is now rejected%' THEN '"only-rejected"'
        WHEN note LIKE 'the report has had%' THEN '"per-issue-cap"'
        WHEN note = 'comments.mode is draft' THEN '"draft-mode"'
        WHEN note LIKE 'one build set off%' THEN '"flood"'
        WHEN note LIKE 'it was a draft before%' THEN '"was-draft"'
        WHEN note LIKE '% no longer holds, or %' THEN '"no-longer-holds"'
        WHEN note IN ('the report is locked or gone', 'the report or its reproducer is gone') THEN '"report-gone"'
        ELSE json_object('refused', note)
    END;
ALTER TABLE outbox DROP COLUMN note;

ALTER TABLE outbox ADD COLUMN attempted_at TEXT;
ALTER TABLE outbox ADD COLUMN was_looked_for INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outbox ADD COLUMN posted_body TEXT;
UPDATE outbox SET
    attempted_at = iif(attempted AND state != 'sent', strftime('%FT%TZ'), NULL),
    posted_body = iif(state = 'sent' AND NOT edited, body, NULL);
ALTER TABLE outbox DROP COLUMN attempted;

-- Raised with each change to a report, its fixes or its mute, which also makes it due.
ALTER TABLE reports ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
CREATE TRIGGER changed_reports_are_due AFTER UPDATE OF revision ON reports BEGIN
    UPDATE reports SET assessed_for = '' WHERE id = new.id;
END;

-- Comparisons that failed were kept as empty, and a list's cursor was named by its URL with any password.
DELETE FROM state WHERE key LIKE 'range %' AND value = '[]' OR key LIKE 'http%://%:%@%';

-- The digest now remembers what it last said of each report, in place of a point in `verdict_changes`.
UPDATE state SET value = json_set(value, '$.told', json((
    SELECT json_group_object(report, CASE
        WHEN verdict IN ('fixed', 'rejected') THEN 'fixed' WHEN verdict = 'regressed' THEN 'regressed' ELSE 'crashes'
    END)
    FROM (
        SELECT report, verdict, max(id) FROM verdict_changes
        WHERE id <= state.value ->> 'last_change'
            AND verdict NOT IN ('outdated', 'inconclusive', 'not-reproduced', 'no-reproducer')
        GROUP BY report
    )
))) WHERE key = 'digest';
