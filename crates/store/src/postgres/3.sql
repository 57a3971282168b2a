-- What state runs have changed. `number` counts a result's changes in their order, and `time` is their state's start.
CREATE TABLE changes (
    jid text COLLATE "C" NOT NULL REFERENCES jobs ON DELETE CASCADE, minion text COLLATE "C" NOT NULL,
    number bigint NOT NULL, time bigint NOT NULL, state bytea NOT NULL,
    resource_kind bytea NOT NULL, resource_name bytea NOT NULL, resource_scope bytea,
    was_before bytea NOT NULL, was_after bytea NOT NULL, undo bytea NOT NULL,
    PRIMARY KEY (jid, minion, number)
);
CREATE INDEX unfinished_jobs ON jobs (jid) WHERE finished IS NULL;
