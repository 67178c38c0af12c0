-- A row for each finding that a run looks for. Its band is from the training set's prevalence where that is known,
-- and else from the references'.
CREATE OR REPLACE VIEW finding_classes AS
SELECT
    run, class, position,
    CASE
        WHEN coalesce(training_prevalence, prevalence) > 0.1 THEN 'head'
        WHEN coalesce(training_prevalence, prevalence) >= 0.01 THEN 'medium'
        WHEN coalesce(training_prevalence, prevalence) < 0.01 THEN 'tail'
    END AS band
FROM stored_report_classes
LEFT JOIN (SELECT run, class, avg(positive) AS prevalence FROM finding_counts WHERE labelled GROUP BY run, class) AS seen
    USING (run, class);
