-- A row for each case of a run that has classes, or in which anything was declined: 1 if it was declined, and else 0.
-- It is NULL until the case is completed, and where every score is blank, which may be a decline that was not stated.
CREATE OR REPLACE VIEW case_declines AS
SELECT
    run, case_id,
    CASE WHEN reason IS NOT NULL THEN 1 WHEN completed AND list_count(scores) IS DISTINCT FROM 0 THEN 0 END AS declined
FROM stored_cases
JOIN (
    SELECT run FROM stored_classes
    UNION SELECT run FROM stored_declines
    UNION SELECT run FROM stored_predictions JOIN stored_runs USING (run) WHERE origin = 'endpoint'
) AS can_decline USING (run)
LEFT JOIN stored_results USING (run, case_id)
LEFT JOIN stored_predictions USING (run, case_id)
LEFT JOIN declines USING (run, case_id);
