-- Key: run, case_id, reader, scale
-- What the user's own readers made of the model's replies.
CREATE TABLE IF NOT EXISTS stored_reader_scores (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    reader VARCHAR NOT NULL,
    scale VARCHAR NOT NULL,
    score DOUBLE NOT NULL
);
