-- Key: run, case_id, reader
-- The reads that `cxrgate readers` sets beside the model.
CREATE TABLE IF NOT EXISTS stored_reads (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    reader VARCHAR NOT NULL,
    made_truth BOOLEAN NOT NULL,    -- whether this reader had a part in the reference standard of any case
    labels TINYINT[] NOT NULL       -- as in stored_cases
);
