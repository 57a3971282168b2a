-- What state runs have changed. `number` counts a result's changes in their order, and `time` is their state's start.
CREATE TABLE changes (
    jid TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE, minion TEXT NOT NULL,
    number INTEGER NOT NULL, time INTEGER NOT NULL, state BLOB NOT NULL,
    resource_kind BLOB NOT NULL, resource_name BLOB NOT NULL, resource_scope BLOB,
    was_before BLOB NOT NULL, was_after BLOB NOT NULL, undo BLOB NOT NULL,
    PRIMARY KEY (jid, minion, number)
) STRICT;
CREATE INDEX unfinished_jobs ON jobs (jid) WHERE finished IS NULL;
