-- A row for each class and bin of ECE that holds a case. A calibrated model has mean_score equal to share_positive.
CREATE OR REPLACE VIEW reliability_points AS
SELECT
    run, class, bin, (bin - 1) / 15 AS bin_low, bin / 15 AS bin_high,
    (positives + negatives)::BIGINT AS n,
    score_sum / n AS mean_score,
    positives / n AS share_positive
FROM class_bins
JOIN stored_classes USING (run, position)
WHERE subgroup_by IS NULL AND positives + negatives > 0;
