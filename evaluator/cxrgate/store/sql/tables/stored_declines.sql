-- Key: run, case_id
-- Completed cases on which the model chose to give no result.
CREATE TABLE IF NOT EXISTS stored_declines (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,        -- the model's own words
    other_scores DOUBLE[]           -- a study's highest scores on the images that were not declined, if any
);
