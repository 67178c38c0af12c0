-- Key: run, judge, shard
-- Each shard tests its judges for itself.
CREATE TABLE IF NOT EXISTS stored_judges (
    run VARCHAR NOT NULL,
    judge VARCHAR NOT NULL,         -- its name in the gateway
    shard VARCHAR NOT NULL,         -- such as 0/4; blank for a whole run
    model VARCHAR NOT NULL,         -- its name at the server
    address VARCHAR,
    settings MAP(VARCHAR, VARCHAR) NOT NULL,
    instructions MAP(VARCHAR, VARCHAR) NOT NULL,
    metrics VARCHAR[] NOT NULL,     -- those that rest on its judgements
    untested VARCHAR[] NOT NULL,    -- scales that its test cannot check
    has_model_name BOOLEAN NOT NULL,    -- that of the model under test
    test_result VARCHAR,            -- passed or failed, once that is settled
    test_score DOUBLE,
    test_sha256 VARCHAR             -- of every prompt in its test
);
