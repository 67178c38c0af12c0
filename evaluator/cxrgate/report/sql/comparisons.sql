-- What `cxrgate compare` stored for the whole run: its figure minus the baseline's, on the cases that both have.
SELECT baseline, metric, better, baseline_value, candidate_value, difference AS value, low, high, n, coverage, outdated
FROM comparisons
WHERE run = $run AND class IS NULL AND group_by IS NULL
    AND metric IN ('map', 'mauroc', 'mf1', 'mece', 'accuracy', 'detection_sensitivity', 'detection_specificity', 'dice', 'dice_present', 'iou', 'catastrophic')
ORDER BY baseline, metric;
