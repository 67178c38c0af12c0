SELECT
    class, band, n, positives, prevalence, few_positives, coverage, ap, ap_low, ap_high, auroc, auroc_low, auroc_high, ece,
    threshold, sensitivity, sensitivity_low, sensitivity_high, specificity, specificity_low, specificity_high,
    ppv, ppv_low, ppv_high, fn, fp
FROM class_metrics
WHERE run = $run
ORDER BY prevalence DESC, position;
