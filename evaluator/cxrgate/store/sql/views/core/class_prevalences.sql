-- The share of positives among each class's labels, scored or not.
CREATE OR REPLACE VIEW class_prevalences AS
FROM stored_class_prevalences ANTI JOIN unsummarised_runs USING (run)
UNION ALL
SELECT run, position, sum(label) / nullif(count(label), 0) AS labelled_prevalence
FROM (
    SELECT run, unnest(labels) AS label, unnest(range(1, len(labels) + 1)) AS position
    FROM stored_cases SEMI JOIN unsummarised_runs USING (run)
) AS labels
GROUP BY run, position;
