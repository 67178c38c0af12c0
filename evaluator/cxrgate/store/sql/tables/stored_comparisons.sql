-- Key: run, baseline, metric, class, group_by, group_value
-- run is the candidate.
CREATE TABLE IF NOT EXISTS stored_comparisons (
    run VARCHAR NOT NULL,
    baseline VARCHAR NOT NULL,
    compared_at TIMESTAMP NOT NULL,
    metric VARCHAR NOT NULL,
    class VARCHAR,
    group_by VARCHAR,
    group_value VARCHAR,
    better VARCHAR NOT NULL,
    n BIGINT NOT NULL,
    coverage DOUBLE,
    baseline_value DOUBLE,
    candidate_value DOUBLE,
    difference DOUBLE,              -- candidate minus baseline
    low DOUBLE,
    high DOUBLE,
    test VARCHAR,
    p_value DOUBLE,
    p_holm DOUBLE,
    p_wilcoxon DOUBLE,
    improved BIGINT,                -- cases that flipped, where each is right or wrong
    worsened BIGINT,
    results_as_of TIMESTAMP,        -- what run_revisions said of the two runs when they were read
    baseline_as_of TIMESTAMP,
    method VARCHAR,                 -- of the interval and p_value
    p_mcnemar DOUBLE
);
