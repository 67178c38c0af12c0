-- For all cases: overall, for each band (part) and for each finding (class).
-- Safe: metric, part, value, low, high, n, coverage, positives, patients
-- Free text: class
SELECT metric, class, part, value, low, high, n, coverage, positives, patients
FROM metrics
WHERE run = $run AND subgroup_by IS NULL AND (part_by IS NULL OR part_by = 'band')
ORDER BY class IS NOT NULL, part NULLS FIRST, positives DESC, class, metric;
