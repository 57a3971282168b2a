-- The history, which outlasts the jobs. `number` counts a result's changes in their order, and `time` is their state's
-- start. `name` and `sls` are the starts of the resource's name and of the state's SLS, for searching.
CREATE TABLE changes (
    jid TEXT NOT NULL, minion TEXT NOT NULL, number INTEGER NOT NULL, time INTEGER NOT NULL,
    name BLOB NOT NULL, sls BLOB NOT NULL, change BLOB NOT NULL, PRIMARY KEY (jid, minion, number)
) STRICT;
CREATE INDEX changes_by_time ON changes (time, minion, jid, number, name, sls);
CREATE INDEX changes_by_minion ON changes (minion, time);
-- The jobs that `changes` names.
CREATE TABLE changing_jobs (jid TEXT PRIMARY KEY, created INTEGER NOT NULL, job_order BLOB NOT NULL) STRICT;
CREATE INDEX changing_jobs_by_time ON changing_jobs (created);
-- Each minion's last run that says whether it is as it should be.
CREATE TABLE last_runs (minion TEXT PRIMARY KEY, jid TEXT NOT NULL, run BLOB NOT NULL) STRICT;
CREATE TABLE status_samples (
    step INTEGER NOT NULL, time INTEGER NOT NULL, minions BLOB NOT NULL, PRIMARY KEY (step, time)
) STRICT;
-- The index spares reading past each outcome.
ALTER TABLE targets ADD COLUMN gist BLOB;
CREATE INDEX gists ON targets (jid, minion, gist, standing) WHERE gist IS NOT NULL;
CREATE INDEX awaiting_approval ON approved_grains (minion) WHERE refused IS NOT NULL;
CREATE TABLE holds (minion TEXT PRIMARY KEY, hold BLOB NOT NULL) STRICT;
-- `hash` tells a minion's intervals apart, and `until` is null while one lasts.
CREATE TABLE drift (
    minion TEXT NOT NULL, hash BLOB NOT NULL, since INTEGER NOT NULL, until INTEGER, drift BLOB NOT NULL,
    PRIMARY KEY (minion, hash)
) STRICT;
CREATE INDEX drift_by_start ON drift (since);
CREATE INDEX drift_by_end ON drift (until, minion);
CREATE INDEX unfinished_jobs ON jobs (jid) WHERE finished IS NULL;
-- What waits for the master's returners. `size` is what a row counts towards the limit of its receiver's backlog.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT, receiver TEXT NOT NULL, created INTEGER NOT NULL, size INTEGER NOT NULL,
    record BLOB NOT NULL
) STRICT;
CREATE INDEX outbox_by_receiver ON outbox (receiver, id, created, size);
-- How far the schedule and the presence events have come, for the master that takes them up next.
CREATE TABLE duties (name TEXT PRIMARY KEY, progress BLOB NOT NULL) STRICT;
