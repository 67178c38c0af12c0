-- A row for each listed case and evaluated class. A chat model declines a class by refusing, or through its filter.
CREATE OR REPLACE VIEW labels_classify AS
SELECT run, case_id, class, label, label IS NOT NULL AS labelled, score IS NOT NULL AS scored, list_contains(refused, class) AS declined
FROM (
    SELECT run, case_id, refused, unnest(classes) AS class, unnest(labels) AS label, unnest(scores) AS score
    FROM listed_cases
    JOIN (
        SELECT run, list(class ORDER BY position) AS classes FROM stored_classes WHERE position IS NOT NULL GROUP BY run
    ) AS evaluated USING (run)
    LEFT JOIN stored_predictions USING (run, case_id)
    LEFT JOIN (
        SELECT run, case_id, list(regexp_replace(step, '^classify[ 0-9]*: ', '')) AS refused
        FROM stored_responses
        WHERE finish IN ('refused', 'filtered')
        GROUP BY run, case_id
    ) AS refusals USING (run, case_id)
) AS unpacked;
