-- A row for each metric of a class, and for each mean over classes: over all, a band, or the seen or unseen ones.
-- Each metric of a class is dealt to the rows that it counts in, so that the scores are ranked only once.
-- A mean takes the classes where the metric is defined; its n and positives are the most and the fewest of any.
CREATE OR REPLACE VIEW class_figures AS
SELECT
    run, subgroup_by, subgroup,
    coalesce(mean, metric) AS metric,
    CASE WHEN mean IS NULL THEN class END AS class,
    part_by,
    CASE part_by WHEN 'band' THEN band WHEN 'seen' THEN seen END AS part,
    CASE WHEN metric IN ('ece', 'brier', 'lr_negative') THEN 'lower' ELSE 'higher' END AS better,
    max(n) AS n,
    avg(value ORDER BY position) AS value,
    sum(n) / nullif(sum(labelled), 0) AS coverage,
    coalesce(min(positives) FILTER (value IS NOT NULL), min(positives)) AS positives,
    count(value) AS classes,
    list(position ORDER BY position) FILTER (value IS NOT NULL) AS positions,
    avg(prevalence ORDER BY position) FILTER (value IS NOT NULL) AS prevalence
FROM (
    SELECT
        run, class, position, band, subgroup_by, subgroup, n, labelled, positives, prevalence, metric, value,
        CASE WHEN seen THEN 'seen' WHEN NOT seen THEN 'unseen' END AS seen,
        unnest([NULL, 'm' || metric, 'm' || metric, 'm' || metric]) AS mean,
        unnest([NULL, NULL, 'band', 'seen']) AS part_by
    FROM (
        SELECT
            *,
            unnest([
                'ap', 'auroc', 'f1', 'ece', 'brier', 'sensitivity', 'specificity', 'ppv', 'npv',
                'lr_positive', 'lr_negative', 'deployment_ppv', 'deployment_npv', 'coverage'
            ]) AS metric,
            unnest([
                ap, auroc, f1, ece, brier, sensitivity, specificity, ppv, npv,
                lr_positive, lr_negative, deployment_ppv, deployment_npv, coverage
            ]) AS value
        FROM class_cells
    ) AS named
) AS dealt
WHERE (mean IS NULL OR metric IN ('ap', 'auroc', 'f1', 'ece'))
    AND CASE part_by WHEN 'band' THEN band IS NOT NULL WHEN 'seen' THEN seen IS NOT NULL ELSE true END
GROUP BY ALL;
