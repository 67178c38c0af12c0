-- Safe: metric, value, low, high, n, coverage, chance
-- Free text: lesion
SELECT lesion, metric, value, low, high, chance, n, coverage
FROM detection_metrics
WHERE run = $run
ORDER BY metric, lesion <> 'all', lesion;
