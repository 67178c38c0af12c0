-- One metric for all cases (subgroup_by is NULL), and for each site and subgroup.
-- Safe: metric, better, value, low, high, n, coverage, patients
-- Free text: subgroup_by, subgroup
SELECT subgroup_by, subgroup, metric, better, value, low, high, n, coalesce(patients, n) AS patients, coverage
FROM metrics
WHERE run = $run AND metric = $metric AND class IS NULL AND part_by IS NULL
ORDER BY subgroup_by IS NOT NULL, list_position(['site', 'sex', 'age_band', 'view'], subgroup_by), subgroup_by, subgroup;
