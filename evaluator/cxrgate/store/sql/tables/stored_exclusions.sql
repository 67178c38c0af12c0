-- Key: run, case_id
CREATE TABLE IF NOT EXISTS stored_exclusions (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    reason VARCHAR NOT NULL
);
