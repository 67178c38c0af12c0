-- Safe: images, lesions, marks, cpm, cpm_low, cpm_high, ap50, pointing_game, auroc, on_lesion, flagged_positives
-- Safe: threshold, sensitivity, false_per_image, patients, coverage
-- Free text: class
SELECT
    class, images, lesions, marks, cpm, cpm_low, cpm_high, ap50, pointing_game, auroc, on_lesion, flagged_positives,
    threshold, sensitivity, false_per_image, patients, coverage
FROM froc_metrics
WHERE run = $run
ORDER BY lesions DESC, class;
