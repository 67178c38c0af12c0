-- A row for each class. `metrics` has every interval, and the same by band, site, subgroup and lesion size.
CREATE OR REPLACE VIEW froc_metrics AS
SELECT
    run, class, images, lesions, marks, cpm, ap50, cpm_low, cpm_high, ap50_low, ap50_high,
    pointing_game, auroc, on_lesion, threshold, sensitivity, false_per_image,
    "sensitivity_at_0.125", "sensitivity_at_0.25", "sensitivity_at_0.5",
    sensitivity_at_1, sensitivity_at_2, sensitivity_at_4, sensitivity_at_8,
    band, positives, flagged_positives, patients, coverage
FROM froc_cells
LEFT JOIN (
    SELECT
        run, class,
        max(low) FILTER (metric = 'cpm') AS cpm_low, max(high) FILTER (metric = 'cpm') AS cpm_high,
        max(low) FILTER (metric = 'ap50') AS ap50_low, max(high) FILTER (metric = 'ap50') AS ap50_high
    FROM stored_intervals
    WHERE subgroup_by IS NULL AND part_by IS NULL
    GROUP BY run, class
) AS intervals USING (run, class)
WHERE subgroup_by IS NULL AND lesion_size IS NULL;
