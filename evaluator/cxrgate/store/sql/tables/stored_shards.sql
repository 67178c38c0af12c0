-- Key: run, shard, shards
CREATE TABLE IF NOT EXISTS stored_shards (
    run VARCHAR NOT NULL,
    shard INTEGER NOT NULL,
    shards INTEGER NOT NULL
);
