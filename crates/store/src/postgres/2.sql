-- The tables of the SQLite store's second step.
CREATE TABLE approved_grains (
    minion text COLLATE "C" PRIMARY KEY, public_key bytea NOT NULL, grains bytea NOT NULL, refused bytea
);
INSERT INTO approved_grains SELECT minion, public_key, grains, NULL FROM minions JOIN keys USING (minion)
    WHERE state = 'accepted';
CREATE TABLE ordered_grains (
    minion text COLLATE "C", subject bytea, grain_order bytea NOT NULL, PRIMARY KEY (minion, subject)
);
CREATE TABLE job_trees (
    jid text COLLATE "C" PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, digests bytea NOT NULL
);
CREATE TABLE cancellations (
    jid text COLLATE "C" PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, by_user bytea NOT NULL,
    is_heeded bigint NOT NULL
);
-- What state runs have changed. `number` counts a result's changes in their order, and `time` is their state's start.
CREATE TABLE changes (
    jid text COLLATE "C" NOT NULL REFERENCES jobs ON DELETE CASCADE, minion text COLLATE "C" NOT NULL,
    number bigint NOT NULL, time bigint NOT NULL, state bytea NOT NULL,
    resource_kind bytea NOT NULL, resource_name bytea NOT NULL, resource_scope bytea,
    was_before bytea NOT NULL, was_after bytea NOT NULL, undo bytea NOT NULL,
    PRIMARY KEY (jid, minion, number)
);
CREATE INDEX unfinished_jobs ON jobs (jid) WHERE finished IS NULL;
