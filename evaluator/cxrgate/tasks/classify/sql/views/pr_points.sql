-- A row for each class and distinct score of a positive case: the steps whose area is AP.
CREATE OR REPLACE VIEW pr_points AS
SELECT
    run, class, score AS threshold,
    called_positives / sum(positives) OVER (PARTITION BY run, class) AS recall,
    called_positives / (called_positives + called_negatives) AS precision
FROM class_ranks
JOIN stored_classes USING (run, position)
WHERE subgroup_by IS NULL AND positives > 0;
