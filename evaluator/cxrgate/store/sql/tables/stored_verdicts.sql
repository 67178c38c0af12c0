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
    notes VARCHAR[] NOT NULL,
    results_as_of TIMESTAMP,        -- what run_revisions said when the results were read
    baseline_as_of TIMESTAMP,
    audit_as_of TIMESTAMP,
    listed BIGINT,                  -- from case_flow, for the least covered class of the policy
    cases BIGINT,
    patients BIGINT
);
