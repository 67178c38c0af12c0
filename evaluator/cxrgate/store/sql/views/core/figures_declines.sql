-- The share of cases that the model declined, for the whole run and for each subgroup, with Wilson's interval on the
-- patient-effective n.
CREATE OR REPLACE VIEW figures_declines AS
FROM stored_figures_declines ANTI JOIN unsummarised_runs USING (run)
UNION ALL
SELECT
    run, 'decline_rate' AS metric, subgroup_by, subgroup, 'lower' AS better, n, declined, value,
    wilson_low(value, effective_n(value, n, variance, kish_n)) AS low,
    wilson_high(value, effective_n(value, n, variance, kish_n)) AS high,
    n / planned AS coverage,
    patients,
    'wilson-effective-n' AS method
FROM (
    SELECT
        run, subgroup_by, subgroup,
        sum(planned) AS planned,
        sum(known)::BIGINT AS n,
        sum(total)::BIGINT AS declined,
        count(*) FILTER (known > 0) AS patients,
        declined / nullif(n, 0) AS value,
        pow(n, 2) / nullif(sum(known * known), 0) AS kish_n,
        (sum(total * total) - 2 * value * sum(total * known) + value * value * sum(known * known))
            / nullif(pow(n, 2), 0) AS variance
    FROM (
        SELECT run, subgroup_by, subgroup, count(*) AS planned, count(declined) AS known, sum(declined) AS total
        FROM case_declines
        SEMI JOIN unsummarised_runs USING (run)
        JOIN case_groups USING (run, case_id)
        GROUP BY run, subgroup_by, subgroup, cluster
    ) AS by_patient
    GROUP BY run, subgroup_by, subgroup
) AS by_group;
