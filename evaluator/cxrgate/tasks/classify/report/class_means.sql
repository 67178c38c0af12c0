-- Means over all classes, over each band of prevalence, and over the classes seen and unseen in training.
-- Safe: part, classes, value, low, high, n, coverage, chance, mauroc, mauroc_low, mauroc_high, mauroc_classes
-- Safe: mece, mece_low, mece_high, few_positives
SELECT
    part, classes, map AS value, map_low AS low, map_high AS high, prevalence AS chance,
    mauroc, mauroc_low, mauroc_high, mauroc_classes, mece, mece_low, mece_high, few_positives, n, coverage
FROM class_means
WHERE run = $run AND subgroup_by IS NULL
ORDER BY list_position(['all', 'head', 'medium', 'tail', 'seen', 'unseen'], part);
