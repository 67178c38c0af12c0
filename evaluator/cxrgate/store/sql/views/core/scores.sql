-- A row for each case and evaluated class. label is NULL where unknown, and score where the model gave none.
CREATE OR REPLACE VIEW scores AS
SELECT run, case_id, class, label, score, coalesce(own_method, method) AS method
FROM (
    SELECT
        run, case_id, method,
        unnest(classes) AS class, unnest(labels) AS label, unnest(scores) AS score, unnest(methods) AS own_method
    FROM stored_cases
    JOIN (
        SELECT run, list(class ORDER BY position) AS classes FROM stored_classes WHERE position IS NOT NULL GROUP BY run
    ) AS evaluated USING (run)
    LEFT JOIN stored_predictions USING (run, case_id)
) AS unpacked;
