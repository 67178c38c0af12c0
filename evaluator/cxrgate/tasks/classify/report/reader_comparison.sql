-- The model's sensitivity at each reader's specificity, minus that reader's, as a mean over the readers.
-- Safe: class, readers, made_truth, reader_specificity, reader_sensitivity, model_sensitivity, difference, low, high
SELECT * EXCLUDE (run) FROM reader_comparison WHERE run = $run ORDER BY position;
