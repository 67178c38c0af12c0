-- Key: run, metric, class, part_by, part, subgroup_by, subgroup
-- 95% intervals that SQL cannot compute in good time. They are dropped whenever the run's results change.
CREATE TABLE IF NOT EXISTS stored_intervals (
    run VARCHAR NOT NULL,
    metric VARCHAR NOT NULL,
    class VARCHAR,
    part_by VARCHAR,
    part VARCHAR,
    subgroup_by VARCHAR,
    subgroup VARCHAR,
    low DOUBLE,
    high DOUBLE,
    method VARCHAR,
    driven_by VARCHAR[]             -- for a mean, the classes with one or two positives that make most of its width
);
