-- Classes
SELECT class, images, lesions, marks, cpm, cpm_low, cpm_high, ap50, ap50_low, ap50_high, pointing_game, coverage
FROM froc_metrics
WHERE run = $run
ORDER BY class;

-- At the threshold (on_lesion is the share of flagged positives whose highest mark hits)
SELECT class, threshold, sensitivity, false_per_image, auroc, flagged_positives, on_lesion
FROM froc_metrics
WHERE run = $run
ORDER BY class;

-- Means over classes
SELECT
    coalesce(group_by || ' ' || group_value, 'all') AS "over", max(classes) FILTER (metric = 'cpm') AS classes,
    max(value) FILTER (metric = 'cpm') AS cpm, max(low) FILTER (metric = 'cpm') AS cpm_low,
    max(high) FILTER (metric = 'cpm') AS cpm_high, max(value) FILTER (metric = 'ap50') AS ap50,
    max(value) FILTER (metric = 'pointing_game') AS pointing_game, max(value) FILTER (metric = 'auroc') AS auroc,
    max(coverage) FILTER (metric = 'cpm') AS coverage
FROM metrics
WHERE run = $run AND class IS NULL AND metric IN ('cpm', 'ap50', 'pointing_game', 'auroc')
    AND (subgroup_by IS NULL OR (subgroup_by = 'site' AND part_by IS NULL))
GROUP BY group_by, group_value
ORDER BY group_by NULLS FIRST, list_position(['head', 'small', 'medium', 'tail', 'large'], group_value), group_value;
