-- Key: run, subgroup_by, subgroup
-- A summarised run's rows of figures_coverage.
CREATE TABLE IF NOT EXISTS stored_figures_coverage (
    run VARCHAR NOT NULL,
    metric VARCHAR, subgroup_by VARCHAR, subgroup VARCHAR, better VARCHAR,
    n BIGINT, value DOUBLE, low DOUBLE, high DOUBLE, coverage DOUBLE
);
