-- Key: run, judge, shard, item, step
-- One row for each call in a judge's test. An item is one edit of a made-up report.
CREATE TABLE IF NOT EXISTS stored_judge_tests (
    run VARCHAR NOT NULL,
    judge VARCHAR NOT NULL,
    shard VARCHAR NOT NULL,
    item INTEGER NOT NULL,
    step VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    prompt VARCHAR NOT NULL,
    reply VARCHAR,
    outcome VARCHAR NOT NULL,
    problem VARCHAR,
    correct BOOLEAN NOT NULL,
    model_version VARCHAR
);
