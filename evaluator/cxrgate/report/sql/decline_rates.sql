-- The share of cases that the model declined: of all (subgroup_by is NULL), and in each site and subgroup.
-- Safe: value, low, high, n, coverage, patients, declined
-- Free text: subgroup_by, subgroup
SELECT subgroup_by, subgroup, declined, value, low, high, n, patients, coverage
FROM figures_declines
WHERE run = $run
ORDER BY subgroup_by IS NOT NULL, list_position(['site', 'sex', 'age_band', 'view'], subgroup_by), subgroup_by, subgroup;
