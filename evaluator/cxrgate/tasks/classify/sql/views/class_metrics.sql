-- A row for each evaluated class. prevalence is the AP of a model that guesses.
CREATE OR REPLACE VIEW class_metrics AS
SELECT
    run, class, band, n, positives, ap, auroc, f1, ece,
    * EXCLUDE (run, class, band, n, positives, ap, auroc, f1, ece, subgroup_by, subgroup)
FROM class_intervals
WHERE subgroup_by IS NULL;
