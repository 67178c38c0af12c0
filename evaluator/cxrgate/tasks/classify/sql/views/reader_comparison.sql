-- A row for each class: the model's sensitivity at each reader's specificity, minus that reader's, as a mean over readers.
-- The interval takes both readers and patients as random, and needs three readers.
CREATE OR REPLACE VIEW reader_comparison AS
SELECT means.*, low, high
FROM (
    SELECT
        run, class, position, count(*) AS readers, bool_or(made_truth) AS made_truth,
        avg(specificity) AS reader_specificity, avg(sensitivity) AS reader_sensitivity,
        avg(model_sensitivity) AS model_sensitivity, avg(model_sensitivity - sensitivity) AS difference
    FROM reader_metrics
    WHERE model_sensitivity IS NOT NULL
    GROUP BY run, class, position
) AS means
LEFT JOIN stored_intervals AS stored
    ON stored.run = means.run AND stored.class = means.class AND metric = 'sensitivity_over_readers';
