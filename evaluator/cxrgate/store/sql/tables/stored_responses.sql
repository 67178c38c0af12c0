-- Key: run, case_id, step
-- One row for each call to a model, with its final result.
CREATE TABLE IF NOT EXISTS stored_responses (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    step VARCHAR NOT NULL,
    finish VARCHAR NOT NULL,        -- the outcome before any parsing
    reply VARCHAR,
    reasoning VARCHAR,
    finish_reason VARCHAR,
    echoed_prompt BOOLEAN,
    error VARCHAR,
    hint VARCHAR,                   -- what the explicit oracle put before the question
    images_sha256 VARCHAR,
    careful INTEGER[],              -- the reading under each parser
    published INTEGER[],
    short_answer VARCHAR,
    short_answer_correct BOOLEAN,
    sounds_refused BOOLEAN,
    judged_correct BOOLEAN,         -- as the oracle saw it at the time; a rescore leaves it
    latency_ms DOUBLE,
    attempts INTEGER,
    input_tokens BIGINT,
    output_tokens BIGINT,
    cost_usd DOUBLE,
    model_version VARCHAR,
    request_id VARCHAR
);
