-- Means over all classes, over each band of prevalence, and over the classes seen and unseen in training.
-- Safe: part, classes, value, low, high, n, coverage, chance, mauroc, mauroc_low, mauroc_high, mauroc_classes
-- Safe: mece, mece_low, mece_high, few_positives, driven_by
SELECT
    part, classes, map AS value, map_low AS low, map_high AS high, prevalence AS chance,
    mauroc, mauroc_low, mauroc_high, mauroc_classes, mece, mece_low, mece_high, few_positives, n, coverage, driven_by
FROM class_means
LEFT JOIN (
    SELECT coalesce(part, 'all') AS part, map(list(metric), list(driven_by)) AS driven_by
    FROM stored_intervals
    WHERE run = $run AND subgroup_by IS NULL AND driven_by IS NOT NULL
    GROUP BY ALL
) AS driven USING (part)
WHERE run = $run AND subgroup_by IS NULL
ORDER BY list_position(['all', 'head', 'medium', 'tail', 'seen', 'unseen'], part);
