-- The task's headline figure for all cases (subgroup_by is NULL), and for each site and subgroup.
SELECT subgroup_by, subgroup, metric, value, low, high, n, patients, coverage
FROM metrics
WHERE run = $run AND metric IN ('accuracy', 'dice') AND class IS NULL AND part_by IS NULL
ORDER BY subgroup_by IS NOT NULL, list_position(['site', 'sex', 'age_band', 'view'], subgroup_by), subgroup_by, subgroup;
