-- A row for each listed case and evaluated class. A chat model declines a class by refusing, or through its filter.
CREATE OR REPLACE VIEW labels_detect AS
SELECT
    run, case_id, class, labels[position] AS label, true AS labelled, scores[position] IS NOT NULL AS scored,
    list_has_any(refused, ['detect', 'detect: ' || class]) AS declined
FROM listed_cases
JOIN (SELECT run, class, position FROM stored_lesion_classes WHERE position IS NOT NULL) AS evaluated USING (run)
LEFT JOIN stored_predictions USING (run, case_id)
LEFT JOIN (
    SELECT run, case_id, list(step) AS refused
    FROM stored_responses
    WHERE finish IN ('refused', 'filtered', 'declined')
    GROUP BY run, case_id
) AS refusals USING (run, case_id);
