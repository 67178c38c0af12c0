-- Key: run, case_id
CREATE TABLE IF NOT EXISTS stored_cases (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    patient VARCHAR,                -- NULL when unknown; unique across sites
    site VARCHAR,
    attributes MAP(VARCHAR, VARCHAR) NOT NULL,
    labels TINYINT[],               -- classification: 1, 0 or NULL, by stored_classes.position
    truth_sha256 VARCHAR,           -- other tasks: equal where two runs asked the same and expect the same
    images VARCHAR[] NOT NULL       -- paths on the machine that ran it
);
