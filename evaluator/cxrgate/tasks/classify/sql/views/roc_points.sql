-- A row for each class and distinct score taken as the threshold. The curve starts at (0, 0), which has no row.
CREATE OR REPLACE VIEW roc_points AS
SELECT
    run, class, score AS threshold,
    called_negatives / nullif(sum(negatives) OVER whole_class, 0) AS fpr,
    called_positives / nullif(sum(positives) OVER whole_class, 0) AS tpr
FROM class_ranks
JOIN stored_classes USING (run, position)
WHERE subgroup_by IS NULL AND positives + negatives > 0
WINDOW whole_class AS (PARTITION BY run, class);
