-- The first tables are those of the SQLite store. Text is in the "C" collation, so that both sort alike.
-- What a peer may fill with any character, such as the name of a mine entry, is bytes, since text cannot hold a NUL.
CREATE TABLE keys (
    minion text COLLATE "C", is_denied bigint, state text NOT NULL, public_key bytea NOT NULL,
    PRIMARY KEY (minion, is_denied)
);
CREATE TABLE minions (
    minion text COLLATE "C" PRIMARY KEY, last_seen bigint NOT NULL, grains bytea NOT NULL, opts bytea NOT NULL
);
CREATE TABLE answers (
    serial bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, minion text COLLATE "C" NOT NULL, call bytea NOT NULL,
    answer bytea NOT NULL, UNIQUE (minion, call)
);
CREATE TABLE mine (
    minion text COLLATE "C", name bytea, readers bytea NOT NULL, value bytea NOT NULL, PRIMARY KEY (minion, name)
);
CREATE INDEX mine_by_name ON mine (name, minion);
CREATE TABLE receipts (
    minion text COLLATE "C", token text COLLATE "C", expires bigint NOT NULL, PRIMARY KEY (minion, token)
);
CREATE INDEX receipts_by_expiry ON receipts (expires);
CREATE TABLE tokens (hash bytea PRIMARY KEY, expires bigint NOT NULL, token bytea NOT NULL);
-- `master` delivers the job.
CREATE TABLE jobs (
    jid text COLLATE "C" PRIMARY KEY, created bigint NOT NULL, finished bigint, job_order bytea NOT NULL,
    is_redacted bigint NOT NULL, master bigint
);
CREATE INDEX jobs_by_finish ON jobs (finished);
CREATE TABLE targets (
    jid text COLLATE "C" REFERENCES jobs ON DELETE CASCADE, minion text COLLATE "C", standing text NOT NULL,
    outcome bytea, PRIMARY KEY (jid, minion)
);
CREATE TABLE revisions (
    jid text COLLATE "C" REFERENCES jobs ON DELETE CASCADE, hash bytea, revision bytea NOT NULL,
    PRIMARY KEY (jid, hash)
);

-- The private key that all masters show to minions.
CREATE TABLE identity (only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row), key bytea NOT NULL);
-- A row for each running master. An id is never used again, and a master without its row can commit nothing.
CREATE TABLE masters (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, slot bigint NOT NULL UNIQUE, name text NOT NULL,
    mail_key bytea NOT NULL, is_listening bigint NOT NULL DEFAULT 0, lease bigint NOT NULL, seen bigint NOT NULL
);
-- Each minion's latest connection. `master` is null once that has ended.
CREATE SEQUENCE session_numbers;
CREATE TABLE sessions (minion text COLLATE "C" PRIMARY KEY, number bigint NOT NULL, master bigint);
-- A row is pending for as long as it exists. Its reader deletes it in the transaction that acts on it.
CREATE TABLE mail (
    recipient bigint, id bigint GENERATED ALWAYS AS IDENTITY, is_notice bigint NOT NULL, body bytea NOT NULL,
    PRIMARY KEY (recipient, id)
);
-- The events that wait for the reactor of `master`.
CREATE TABLE events (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, master bigint, created bigint NOT NULL, event bytea NOT NULL
);
CREATE INDEX events_by_master ON events (master, id);
-- Leases are measured on this one clock.
CREATE FUNCTION microseconds_now() RETURNS bigint LANGUAGE sql
    AS 'SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint';
