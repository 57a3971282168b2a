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
