-- The completed cases: all of them (subgroup_by is NULL), and each site and subgroup.
-- patients is NULL where a case has none. positives counts the cases that have each of the listed classes.
-- Safe: cases, patients, positives
-- Free text: subgroup_by, subgroup
SELECT
    subgroup_by, subgroup, count(*) AS cases,
    CASE WHEN count(patient) = count(*) THEN count(DISTINCT patient) END AS patients,
    list_aggregate(flatten(list(coalesce(present, []))), 'histogram') AS positives
FROM case_groups
JOIN cases USING (run, case_id)
LEFT JOIN (
    SELECT case_id, list(class) AS present
    FROM case_labels
    WHERE run = $run AND label = 1 AND class IN ($classes)
    GROUP BY case_id
) AS truth USING (case_id)
WHERE run = $run AND status = 'completed'
GROUP BY subgroup_by, subgroup
ORDER BY subgroup_by IS NOT NULL, list_position(['site', 'sex', 'age_band', 'view'], subgroup_by), subgroup_by, subgroup;
