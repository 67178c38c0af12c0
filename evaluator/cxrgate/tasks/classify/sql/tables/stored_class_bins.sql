-- Key: run, position, subgroup_by, subgroup, bin
-- A summarised run's rows of class_bins.
CREATE TABLE IF NOT EXISTS stored_class_bins (
    run VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    subgroup_by VARCHAR,
    subgroup VARCHAR,
    bin INTEGER,
    labelled BIGINT, positives BIGINT, negatives BIGINT, tp BIGINT, fp BIGINT,
    score_sum DOUBLE, squared_error DOUBLE, precision_sum DOUBLE, ordered_pairs DOUBLE
);
