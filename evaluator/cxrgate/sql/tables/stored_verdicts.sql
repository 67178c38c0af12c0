-- Key: run, decided_at
CREATE TABLE IF NOT EXISTS stored_verdicts (
    run VARCHAR NOT NULL,
    decided_at TIMESTAMP NOT NULL,
    verdict VARCHAR NOT NULL,       -- pass, fail or inconclusive
    baseline VARCHAR,
    policy VARCHAR NOT NULL,
    policy_sha256 VARCHAR NOT NULL,
    policy_text VARCHAR NOT NULL,
    registered BOOLEAN NOT NULL,    -- the run named this policy before it started
    coverage DOUBLE,
    excluded INTEGER NOT NULL,
    outside_predictions INTEGER NOT NULL,
    notes VARCHAR[] NOT NULL
);
