-- Classes (prevalence is the AP of a guess)
SELECT class, band, n, positives, prevalence, ap, ap_low, ap_high, auroc, auroc_low, auroc_high, f1, ece, coverage
FROM class_metrics
WHERE run = $run
ORDER BY position;

-- Means over classes
SELECT part AS "over", classes, map, map_low, map_high, mauroc, mauroc_low, mauroc_high, mf1, mece, coverage
FROM class_means
WHERE run = $run AND subgroup_by IS NULL
ORDER BY list_position(['all', 'head', 'medium', 'tail', 'seen', 'unseen'], part);

-- AUROC between sites
SELECT class, gap, low, high, worst_subgroup AS worst_site, worst_value AS worst_auroc, few_positives, coverage
FROM subgroup_gaps
WHERE run = $run AND subgroup_by = 'site' AND metric = 'auroc' AND gap IS NOT NULL
ORDER BY gap DESC;

-- Agreement among the readers of the reference standard (`cxrgate readers RUN` lists the disputed cases)
SELECT class, readers, n, disputed, adjudicated, unsettled, kappa, kappa_low, kappa_high, kind
FROM reader_agreement
WHERE run = $run
ORDER BY position;
