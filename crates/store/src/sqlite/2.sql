-- The grains by which a key's holder may be given secrets. `refused` is what it has last claimed in vain.
CREATE TABLE approved_grains (
    minion TEXT PRIMARY KEY, public_key BLOB NOT NULL, grains BLOB NOT NULL, refused BLOB
) STRICT;
INSERT INTO approved_grains SELECT minion, public_key, grains, NULL FROM minions JOIN keys USING (minion)
    WHERE state = 'accepted';
-- Changes of grains that the master has ordered, and has not seen yet.
CREATE TABLE ordered_grains (
    minion TEXT NOT NULL, subject BLOB NOT NULL, grain_order BLOB NOT NULL, PRIMARY KEY (minion, subject)
) STRICT;
CREATE TABLE job_trees (jid TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, digests BLOB NOT NULL) STRICT;
CREATE TABLE cancellations (
    jid TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, by_user BLOB NOT NULL, is_heeded INTEGER NOT NULL
) STRICT;
