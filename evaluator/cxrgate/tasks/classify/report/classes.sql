-- At the run's own thresholds. The report shows a gated finding at the policy's: see the SQL of its 2x2 table.
-- Safe: class, band, n, positives, prevalence, few_positives, coverage, ap, ap_low, ap_high, auroc, auroc_low
-- Safe: auroc_high, ece, threshold, threshold_of, sensitivity, sensitivity_low, sensitivity_high
-- Safe: specificity, specificity_low, specificity_high, ppv, ppv_low, ppv_high, fn, fp
-- Safe: deployment_prevalence, deployment_ppv, deployment_ppv_low, deployment_ppv_high
SELECT
    class, band, n, positives, prevalence, few_positives, coverage, ap, ap_low, ap_high, auroc, auroc_low, auroc_high, ece,
    threshold, CASE WHEN threshold_source = 'default' THEN 'default' ELSE 'run' END AS threshold_of,
    sensitivity, sensitivity_low, sensitivity_high, specificity, specificity_low, specificity_high,
    ppv, ppv_low, ppv_high, fn, fp, deployment_prevalence, deployment_ppv, deployment_ppv_low, deployment_ppv_high
FROM class_metrics
JOIN (SELECT run, class, threshold_source FROM stored_classes) AS sources USING (run, class)
WHERE run = $run
ORDER BY prevalence DESC, position;
