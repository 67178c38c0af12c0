-- A row for each class that a classification run was asked about, evaluated or not.
-- The band comes from the training set's prevalence where that is known, else from the run's own labels.
CREATE OR REPLACE VIEW classes AS
SELECT
    run, class, position, not_evaluated,
    CASE
        WHEN coalesce(training_prevalence, labelled_prevalence) > 0.1 THEN 'head'
        WHEN coalesce(training_prevalence, labelled_prevalence) >= 0.01 THEN 'medium'
        WHEN coalesce(training_prevalence, labelled_prevalence) < 0.01 THEN 'tail'
    END AS band,
    seen, training_positives, training_prevalence, threshold, threshold_source, deployment_prevalence,
    prompt_name, model_label,
    -- Store format 1 did not keep the time.
    coalesce(threshold_set_at, CASE WHEN listed IS NOT NULL THEN started_at END) AS threshold_set_at
FROM stored_classes
JOIN stored_runs USING (run)
LEFT JOIN class_prevalences USING (run, position);
