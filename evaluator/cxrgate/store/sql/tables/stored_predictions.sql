-- Key: run, case_id
CREATE TABLE IF NOT EXISTS stored_predictions (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    scores DOUBLE[] NOT NULL,       -- by stored_classes.position; NULL where the model gave no score
    method VARCHAR,                 -- how the scores were got, when it is the same for all
    methods VARCHAR[]               -- otherwise, for each
);
