-- A row for each case that the model declined, with its reason. A chat model that is asked about each class declines
-- by refusing, or through its filter, and may still have scored the other classes.
CREATE OR REPLACE VIEW declines AS
SELECT run, case_id, coalesce(min(reason), min(finish)) AS reason
FROM (
    SELECT run, case_id, reason, NULL AS finish FROM stored_declines
    UNION ALL
    SELECT run, case_id, NULL, finish
    FROM stored_responses
    JOIN (SELECT run FROM stored_classes UNION SELECT run FROM stored_predictions) AS with_classes USING (run)
    WHERE finish IN ('refused', 'filtered')
) AS stated
JOIN stored_results USING (run, case_id)
WHERE completed
GROUP BY run, case_id;
