-- Safe: class, band, n, positives, prevalence, few_positives, coverage, ap, ap_low, ap_high, auroc, auroc_low
-- Safe: auroc_high, ece, threshold, default_threshold, sensitivity, sensitivity_low, sensitivity_high
-- Safe: specificity, specificity_low, specificity_high, ppv, ppv_low, ppv_high, fn, fp
SELECT
    class, band, n, positives, prevalence, few_positives, coverage, ap, ap_low, ap_high, auroc, auroc_low, auroc_high, ece,
    threshold, threshold_source = 'default' AS default_threshold,
    sensitivity, sensitivity_low, sensitivity_high, specificity, specificity_low, specificity_high,
    ppv, ppv_low, ppv_high, fn, fp
FROM class_metrics
JOIN (SELECT run, class, threshold_source FROM stored_classes) AS sources USING (run, class)
WHERE run = $run
ORDER BY prevalence DESC, position;
