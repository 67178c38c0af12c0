-- Safe: path, maximum, value, low, high, n, coverage, chance
SELECT path, maximum, depth AS value, low, high, chance, n, coverage
FROM depth_metrics
WHERE run = $run
ORDER BY maximum DESC;
