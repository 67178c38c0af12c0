-- Key: run, case_id
-- How each case ended. A planned case with no row here is still to be done.
CREATE TABLE IF NOT EXISTS stored_results (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    completed BOOLEAN NOT NULL,
    error VARCHAR,
    warnings VARCHAR[],
    files_sha256 VARCHAR,           -- of the case's images and masks
    files_stamp VARCHAR,            -- their sizes and times, so that a resume need not read them all again
    ended_at TIMESTAMP
);
