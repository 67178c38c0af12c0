-- On each scale: the rating of all cases, the share that were poorly rated, and the subgroup with the lowest rating.
-- Safe: metric, value, low, high, n, coverage, patients
-- Free text: part, subgroup_by, subgroup
SELECT part, metric, subgroup_by, subgroup, value, low, high, n, coverage, patients
FROM metrics
WHERE run = $run AND part_by = 'scale' AND (subgroup_by IS NULL OR metric = 'rating' AND value IS NOT NULL)
QUALIFY row_number() OVER (PARTITION BY part, metric, subgroup_by IS NULL ORDER BY value, subgroup_by, subgroup) = 1
ORDER BY part, subgroup_by NULLS FIRST;
