-- One run's rows of the view `scores`, for the macros after this one, which are made before any view exists.
CREATE OR REPLACE MACRO all_scores(run_name) AS TABLE
SELECT run, case_id, unnest(classes) AS class, unnest(labels) AS label, unnest(scores) AS score
FROM stored_cases
JOIN (
    SELECT run, list(class ORDER BY position) AS classes FROM stored_classes WHERE position IS NOT NULL GROUP BY run
) AS evaluated USING (run)
LEFT JOIN stored_predictions USING (run, case_id)
WHERE run = run_name;
