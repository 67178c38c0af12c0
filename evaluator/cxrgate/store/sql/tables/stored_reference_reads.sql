-- Key: run, case_id, reader, adjudicates
-- The reads from which a label file's reference standard was formed.
CREATE TABLE IF NOT EXISTS stored_reference_reads (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    reader VARCHAR NOT NULL,
    adjudicates BOOLEAN NOT NULL,
    labels TINYINT[] NOT NULL       -- as in stored_cases
);
