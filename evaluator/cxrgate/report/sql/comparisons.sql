-- What `cxrgate compare` stored for the whole run: its metric minus the baseline's, on the cases that both have.
-- Safe: baseline, metric, better, baseline_value, candidate_value, value, low, high, n, coverage, outdated
SELECT baseline, metric, better, baseline_value, candidate_value, difference AS value, low, high, n, coverage, outdated
FROM comparisons
WHERE run = $run AND class IS NULL AND group_by IS NULL
    AND metric IN ($metrics)
ORDER BY baseline, metric;
