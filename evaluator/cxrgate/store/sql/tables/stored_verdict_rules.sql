-- Key: run, decided_at, position
CREATE TABLE IF NOT EXISTS stored_verdict_rules (
    run VARCHAR NOT NULL,
    decided_at TIMESTAMP NOT NULL,
    position INTEGER NOT NULL,
    rule INTEGER NOT NULL,          -- its place in the policy; a rule on every class or subgroup has several rows
    metric VARCHAR NOT NULL,
    class VARCHAR,
    group_by VARCHAR,
    group_value VARCHAR,
    description VARCHAR NOT NULL,
    bar VARCHAR NOT NULL,
    bar_value DOUBLE NOT NULL,
    from_below BOOLEAN NOT NULL,    -- whether values below the bar are the ones that miss it
    result VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    n BIGINT,
    coverage DOUBLE,
    value DOUBLE,                   -- against a baseline, the run's metric minus the baseline's
    low DOUBLE,
    high DOUBLE,
    more_cases BIGINT,
    rests_on VARCHAR,               -- n in words, such as "134 positives"
    fewest_patients BIGINT,         -- in the smallest group that it rests on
    method VARCHAR,                 -- of the interval
    replicates INTEGER
);
