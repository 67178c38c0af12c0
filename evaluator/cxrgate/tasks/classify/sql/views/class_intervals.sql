-- class_cells with each metric's 95% interval beside it.
CREATE OR REPLACE VIEW class_intervals AS
SELECT
    cell.*,
    lows['ap'] AS ap_low, highs['ap'] AS ap_high,
    lows['auroc'] AS auroc_low, highs['auroc'] AS auroc_high,
    lows['f1'] AS f1_low, highs['f1'] AS f1_high,
    lows['ece'] AS ece_low, highs['ece'] AS ece_high,
    lows['brier'] AS brier_low, highs['brier'] AS brier_high,
    lows['sensitivity'] AS sensitivity_low, highs['sensitivity'] AS sensitivity_high,
    lows['specificity'] AS specificity_low, highs['specificity'] AS specificity_high,
    lows['ppv'] AS ppv_low, highs['ppv'] AS ppv_high,
    lows['npv'] AS npv_low, highs['npv'] AS npv_high,
    lows['lr_positive'] AS lr_positive_low, highs['lr_positive'] AS lr_positive_high,
    lows['lr_negative'] AS lr_negative_low, highs['lr_negative'] AS lr_negative_high,
    lows['deployment_ppv'] AS deployment_ppv_low, highs['deployment_ppv'] AS deployment_ppv_high,
    lows['deployment_npv'] AS deployment_npv_low, highs['deployment_npv'] AS deployment_npv_high
FROM class_cells AS cell
LEFT JOIN (
    SELECT
        run, class, subgroup_by, subgroup,
        map_from_entries(list((metric, low))) AS lows, map_from_entries(list((metric, high))) AS highs
    FROM stored_intervals
    WHERE class IS NOT NULL AND part IS NULL
    GROUP BY run, class, subgroup_by, subgroup
) AS stored
    ON stored.run = cell.run AND stored.class = cell.class
    AND stored.subgroup_by IS NOT DISTINCT FROM cell.subgroup_by AND stored.subgroup IS NOT DISTINCT FROM cell.subgroup;
