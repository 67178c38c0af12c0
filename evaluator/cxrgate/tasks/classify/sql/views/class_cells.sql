-- A row for each class in the whole run (subgroup_by is NULL) and in each subgroup. An undefined metric is NULL.
-- n counts the cases with a label and a score; coverage is their share of those with a label.
CREATE OR REPLACE VIEW class_cells AS
SELECT
    run, class, subgroup_by, subgroup, band, seen, position, n, positives, negatives, labelled,
    n / nullif(labelled, 0) AS coverage,
    positives / nullif(n, 0) AS prevalence,
    too_few(positives) AS few_positives,
    precision_sum / nullif(positives, 0) AS ap,
    ordered_pairs / nullif(positives * negatives, 0) AS auroc,
    CASE WHEN positives > 0 THEN 2 * tp / (tp + fp + positives) END AS f1,
    calibration_error / nullif(n, 0) AS ece,
    squared_error / nullif(n, 0) AS brier,
    threshold, tp, fp,
    positives - tp AS fn,
    negatives - fp AS tn,
    tp / nullif(positives, 0) AS sensitivity,
    tn / nullif(negatives, 0) AS specificity,
    tp / nullif(tp + fp, 0) AS ppv,
    tn / nullif(tn + fn, 0) AS npv,
    sensitivity / nullif(1 - specificity, 0) AS lr_positive,
    (1 - sensitivity) / nullif(specificity, 0) AS lr_negative,
    deployment_prevalence,
    sensitivity * deployment_prevalence
        / nullif(sensitivity * deployment_prevalence + (1 - specificity) * (1 - deployment_prevalence), 0) AS deployment_ppv,
    specificity * (1 - deployment_prevalence)
        / nullif(specificity * (1 - deployment_prevalence) + (1 - sensitivity) * deployment_prevalence, 0) AS deployment_npv
FROM (
    SELECT
        run, position, subgroup_by, subgroup,
        sum(labelled)::BIGINT AS labelled,
        sum(positives + negatives)::BIGINT AS n,
        sum(positives)::BIGINT AS positives,
        sum(negatives)::BIGINT AS negatives,
        sum(tp)::BIGINT AS tp,
        sum(fp)::BIGINT AS fp,
        sum(precision_sum) AS precision_sum,
        sum(ordered_pairs) AS ordered_pairs,
        sum(squared_error) AS squared_error,
        sum(abs(score_sum - positives)) AS calibration_error
    FROM class_bins
    GROUP BY run, position, subgroup_by, subgroup
) AS sums
JOIN classes USING (run, position);
