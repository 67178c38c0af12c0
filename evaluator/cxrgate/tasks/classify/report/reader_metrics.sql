-- Each reader on the cases that they and the model both judged. A reader keeps one number in every class.
-- Safe: class, number, made_truth, n, positives, model_sensitivity, sensitivity, sensitivity_low, sensitivity_high
-- Safe: specificity, specificity_low, specificity_high
-- Free text: reader
SELECT dense_rank() OVER (ORDER BY reader) AS number, * EXCLUDE (run)
FROM reader_metrics
WHERE run = $run
ORDER BY position, reader;
