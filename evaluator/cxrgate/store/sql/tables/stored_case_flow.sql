-- Key: run, class
-- A summarised run's rows of case_flow.
CREATE TABLE IF NOT EXISTS stored_case_flow (
    run VARCHAR NOT NULL,
    class VARCHAR,
    listed BIGINT, excluded BIGINT, unlabelled BIGINT, unpredicted BIGINT, failed BIGINT, declined BIGINT,
    unscored BIGINT, scored BIGINT, patients BIGINT, positives BIGINT, negatives BIGINT, missing_positives BIGINT,
    other_split BOOLEAN
);
