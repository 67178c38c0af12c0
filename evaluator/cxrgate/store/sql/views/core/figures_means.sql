-- Every metric that is a mean over cases, for the whole run and for each subgroup.
-- A share gets Wilson's interval on the patient-effective n here; other means get a stored bootstrap interval.
CREATE OR REPLACE VIEW figures_means AS
SELECT
    run, metric, class, part_by, part, subgroup_by, subgroup, better, n, value,
    CASE WHEN is_share THEN wilson_low(value, effective_n(value, n, variance, kish_n)) END AS low,
    CASE WHEN is_share THEN wilson_high(value, effective_n(value, n, variance, kish_n)) END AS high,
    n / planned AS coverage,
    patients,
    CASE WHEN is_share THEN 'wilson-effective-n' END AS method
FROM (
    SELECT
        run, metric, class, part_by, part, subgroup_by, subgroup, better, is_share,
        sum(planned) AS planned,
        sum(scored)::BIGINT AS n,
        count(*) FILTER (scored > 0) AS patients,
        sum(total) / nullif(sum(scored), 0) AS value,
        pow(sum(scored), 2) / nullif(sum(scored * scored), 0) AS kish_n,
        -- The sum over patients of (total - value * scored)^2, multiplied out, over n^2.
        (
            sum(total * total)
            - 2 * sum(total * scored) * sum(total) / nullif(sum(scored), 0)
            + sum(scored * scored) * pow(sum(total) / nullif(sum(scored), 0), 2)
        ) / nullif(pow(sum(scored), 2), 0) AS variance
    FROM (
        SELECT
            run, metric, class, part_by, part, subgroup_by, subgroup, better, is_share, cluster,
            count(*) AS planned, count(value) AS scored, sum(value) AS total
        FROM case_values
        JOIN case_groups USING (run, case_id)
        GROUP BY ALL
    ) AS by_patient
    GROUP BY ALL
) AS by_figure;
