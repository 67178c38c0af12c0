-- The scored cases of one finding. Declined cases that a policy counts are added by the report.
-- Safe: tp, fp, fn, tn
SELECT
    count(*) FILTER (called AND label = 1) AS tp, count(*) FILTER (called AND label = 0) AS fp,
    count(*) FILTER (NOT called AND label = 1) AS fn, count(*) FILTER (NOT called AND label = 0) AS tn
FROM (
    SELECT labels[position] AS label, scores[position] >= $threshold::DOUBLE AS called
    FROM stored_cases JOIN stored_predictions USING (run, case_id) JOIN stored_classes USING (run)
    WHERE run = $run AND class = $finding
) AS calls;
