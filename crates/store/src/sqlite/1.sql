-- Times are microseconds since 1970, and blobs of data are MessagePack with named fields.
CREATE TABLE keys (
    minion TEXT NOT NULL, is_denied INTEGER NOT NULL, state TEXT NOT NULL, public_key BLOB NOT NULL,
    PRIMARY KEY (minion, is_denied)
) STRICT;
CREATE TABLE minions (
    minion TEXT PRIMARY KEY, last_seen INTEGER NOT NULL, grains BLOB NOT NULL, opts BLOB NOT NULL
) STRICT;
CREATE TABLE answers (
    serial INTEGER PRIMARY KEY, minion TEXT NOT NULL, call BLOB NOT NULL, answer BLOB NOT NULL,
    UNIQUE (minion, call)
) STRICT;
CREATE TABLE mine (
    minion TEXT NOT NULL, name BLOB NOT NULL, readers BLOB NOT NULL, value BLOB NOT NULL,
    PRIMARY KEY (minion, name)
) STRICT;
CREATE INDEX mine_by_name ON mine (name, minion);
CREATE TABLE receipts (
    minion TEXT NOT NULL, token TEXT NOT NULL, expires INTEGER NOT NULL,
    PRIMARY KEY (minion, token)
) STRICT;
CREATE INDEX receipts_by_expiry ON receipts (expires);
CREATE TABLE tokens (hash BLOB PRIMARY KEY, expires INTEGER NOT NULL, token BLOB NOT NULL) STRICT;
-- `master` is always null here. The column lets both databases take the same statements.
CREATE TABLE jobs (
    jid TEXT PRIMARY KEY, created INTEGER NOT NULL, finished INTEGER, job_order BLOB NOT NULL,
    is_redacted INTEGER NOT NULL, master INTEGER
) STRICT;
CREATE INDEX jobs_by_finish ON jobs (finished);
CREATE TABLE targets (
    jid TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE, minion TEXT NOT NULL, standing TEXT NOT NULL, outcome BLOB,
    PRIMARY KEY (jid, minion)
) STRICT;
CREATE TABLE revisions (
    jid TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE, hash BLOB NOT NULL, revision BLOB NOT NULL,
    PRIMARY KEY (jid, hash)
) STRICT;
-- Has a row once the data has gone to PostgreSQL.
CREATE TABLE moved (place TEXT NOT NULL) STRICT;
