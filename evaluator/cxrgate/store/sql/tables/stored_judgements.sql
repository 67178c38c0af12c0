-- Key: run, case_id, judge, step
CREATE TABLE IF NOT EXISTS stored_judgements (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    judge VARCHAR NOT NULL,
    step VARCHAR NOT NULL,
    outcome VARCHAR NOT NULL,       -- pending, read, unreadable or failed
    problem VARCHAR,
    prompt VARCHAR,
    reply VARCHAR,
    reasoning VARCHAR,
    ratings MAP(VARCHAR, DOUBLE),   -- by scale
    details JSON,                   -- what else the task read in the reply
    judged_at TIMESTAMP,
    latency_ms DOUBLE,
    attempts INTEGER,
    input_tokens BIGINT,
    output_tokens BIGINT,
    cost_usd DOUBLE,
    model_version VARCHAR,
    request_id VARCHAR
);
