-- The tables of the SQLite store's third step.
CREATE TABLE changes (
    jid text COLLATE "C" NOT NULL, minion text COLLATE "C" NOT NULL, number bigint NOT NULL, time bigint NOT NULL,
    name bytea NOT NULL, sls bytea NOT NULL, change bytea NOT NULL, PRIMARY KEY (jid, minion, number)
);
CREATE INDEX changes_by_time ON changes (time, minion, jid, number, name, sls);
CREATE INDEX changes_by_minion ON changes (minion, time);
CREATE TABLE changing_jobs (jid text COLLATE "C" PRIMARY KEY, created bigint NOT NULL, job_order bytea NOT NULL);
CREATE INDEX changing_jobs_by_time ON changing_jobs (created);
CREATE TABLE last_runs (minion text COLLATE "C" PRIMARY KEY, jid text COLLATE "C" NOT NULL, run bytea NOT NULL);
CREATE TABLE status_samples (step bigint NOT NULL, time bigint NOT NULL, minions bytea NOT NULL, PRIMARY KEY (step, time));
ALTER TABLE targets ADD COLUMN gist bytea;
CREATE TABLE holds (minion text COLLATE "C" PRIMARY KEY, hold bytea NOT NULL);
CREATE TABLE drift (
    minion text COLLATE "C" NOT NULL, hash bytea NOT NULL, since bigint NOT NULL, until bigint, drift bytea NOT NULL,
    PRIMARY KEY (minion, hash)
);
CREATE INDEX drift_by_start ON drift (since);
CREATE INDEX drift_by_end ON drift (until, minion);
CREATE INDEX unfinished_jobs ON jobs (jid) WHERE finished IS NULL;
-- These two stand in for SQLite's functions, so that both databases take the same queries.
CREATE FUNCTION instr(bytea, bytea) RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT position($2 IN $1)';
CREATE FUNCTION json_each(text) RETURNS TABLE (value text) LANGUAGE sql IMMUTABLE
    AS 'SELECT json_array_elements_text($1::json)';
CREATE TABLE outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, receiver text COLLATE "C" NOT NULL, created bigint NOT NULL,
    size bigint NOT NULL, record bytea NOT NULL
);
CREATE INDEX outbox_by_receiver ON outbox (receiver, id, created, size);
CREATE TABLE duties (name text COLLATE "C" PRIMARY KEY, progress bytea NOT NULL);
