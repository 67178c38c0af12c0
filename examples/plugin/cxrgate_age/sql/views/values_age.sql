-- What each case adds to each metric. value is NULL until the case is completed.
CREATE OR REPLACE VIEW values_age AS
SELECT
    run, case_id,
    unnest(['age_error', 'within_5_years']) AS metric,
    unnest([abs(estimate - age), (abs(estimate - age) <= 5)::DOUBLE]) AS value,
    unnest(['lower', 'higher']) AS better,
    unnest([false, true]) AS is_share,
    unnest([oldest, 1])::DOUBLE AS ceiling
FROM stored_ages
JOIN stored_age_scales USING (run);
