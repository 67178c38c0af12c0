-- A row for each metric and grouping (site, sex, …): the gap between its best and worst subgroup, and which they are.
-- class is NULL for a mean over classes. Cases whose subgroup is unknown are left out.
CREATE OR REPLACE VIEW subgroup_gaps AS
SELECT
    gap.run, gap.subgroup_by, replace(gap.metric, '_gap', '') AS metric, gap.class, n,
    value AS gap, low, high, subgroups, worst_subgroup, worst_value, worst_positives, best_subgroup, best_value,
    too_few(positives) AS few_positives, coverage
FROM class_gaps AS gap
LEFT JOIN stored_intervals AS stored
    ON stored.run = gap.run AND stored.metric = gap.metric AND stored.subgroup_by = gap.subgroup_by
    AND stored.class IS NOT DISTINCT FROM gap.class
WHERE is_gap;
