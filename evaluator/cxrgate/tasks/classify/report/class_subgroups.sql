-- Mean AUROC (class is NULL) and each class's AUROC: for all cases (subgroup_by is NULL), and in each site and subgroup.
-- Safe: class, value, low, high, n, coverage, positives, classes, driven_by
-- Free text: subgroup_by, subgroup
SELECT subgroup_by, subgroup, class, value, low, high, n, positives, classes, coverage, driven_by
FROM metrics
WHERE run = $run AND metric IN ('mauroc', 'auroc') AND part_by IS NULL
ORDER BY subgroup_by IS NOT NULL, list_position(['site', 'sex', 'age_band', 'view'], subgroup_by), subgroup_by, subgroup, class;
