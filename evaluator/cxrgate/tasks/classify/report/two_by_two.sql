-- The scored cases of one finding: all of them (subgroup_by is NULL), and each site and subgroup.
-- The report adds the declined cases that a policy counts.
-- Safe: tp, fp, fn, tn
-- Free text: subgroup_by, subgroup
SELECT
    subgroup_by, subgroup,
    count(*) FILTER (called AND label = 1) AS tp, count(*) FILTER (called AND label = 0) AS fp,
    count(*) FILTER (NOT called AND label = 1) AS fn, count(*) FILTER (NOT called AND label = 0) AS tn
FROM (
    SELECT run, case_id, labels[position] AS label, scores[position] >= $threshold::DOUBLE AS called
    FROM stored_cases JOIN stored_predictions USING (run, case_id) JOIN stored_classes USING (run)
    WHERE run = $run AND class = $finding
) AS calls
JOIN case_groups USING (run, case_id)
GROUP BY subgroup_by, subgroup
ORDER BY subgroup_by NULLS FIRST, subgroup;
