-- Key: run, subgroup_by, subgroup
-- A summarised run's rows of figures_declines.
CREATE TABLE IF NOT EXISTS stored_figures_declines (
    run VARCHAR NOT NULL,
    metric VARCHAR, subgroup_by VARCHAR, subgroup VARCHAR, better VARCHAR,
    n BIGINT, declined BIGINT, value DOUBLE, low DOUBLE, high DOUBLE, coverage DOUBLE, patients BIGINT, method VARCHAR
);
