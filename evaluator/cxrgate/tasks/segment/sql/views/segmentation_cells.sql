-- A row for each site and class. The site 'all' is the whole run, and the class NULL the whole image.
-- n_present counts the scored images whose truth holds the class, and n_absent the other scored ones.
CREATE OR REPLACE VIEW segmentation_cells AS
SELECT
    run, coalesce(subgroup, 'all') AS site, class,
    max(n) AS n,
    max(value) FILTER (metric = 'dice') AS dice,
    max(low) FILTER (metric = 'dice') AS dice_low,
    max(high) FILTER (metric = 'dice') AS dice_high,
    max(value) FILTER (metric = 'iou') AS iou,
    max(low) FILTER (metric = 'iou') AS iou_low,
    max(high) FILTER (metric = 'iou') AS iou_high,
    max(value) FILTER (metric = 'catastrophic') AS catastrophic,
    max(low) FILTER (metric = 'catastrophic') AS catastrophic_low,
    max(high) FILTER (metric = 'catastrophic') AS catastrophic_high,
    max(value) FILTER (metric = 'hd95') AS hd95,
    max(low) FILTER (metric = 'hd95') AS hd95_low,
    max(high) FILTER (metric = 'hd95') AS hd95_high,
    max(value) FILTER (metric = 'hd95_relative') AS hd95_relative,
    max(low) FILTER (metric = 'hd95_relative') AS hd95_relative_low,
    max(high) FILTER (metric = 'hd95_relative') AS hd95_relative_high,
    max(value) FILTER (metric = 'dice_drop') AS dice_drop,
    max(low) FILTER (metric = 'dice_drop') AS dice_drop_low,
    max(high) FILTER (metric = 'dice_drop') AS dice_drop_high,
    max(coverage) FILTER (metric = 'dice') AS coverage,
    max(patients) AS patients,
    coalesce(max(n) FILTER (metric = 'missed'), 0) AS n_present,
    max(value) FILTER (metric = 'dice_present') AS dice_present,
    max(low) FILTER (metric = 'dice_present') AS dice_present_low,
    max(high) FILTER (metric = 'dice_present') AS dice_present_high,
    max(value) FILTER (metric = 'iou_present') AS iou_present,
    max(low) FILTER (metric = 'iou_present') AS iou_present_low,
    max(high) FILTER (metric = 'iou_present') AS iou_present_high,
    max(value) FILTER (metric = 'catastrophic_present') AS catastrophic_present,
    max(low) FILTER (metric = 'catastrophic_present') AS catastrophic_present_low,
    max(high) FILTER (metric = 'catastrophic_present') AS catastrophic_present_high,
    max(value) FILTER (metric = 'hd95_present') AS hd95_present,
    max(low) FILTER (metric = 'hd95_present') AS hd95_present_low,
    max(high) FILTER (metric = 'hd95_present') AS hd95_present_high,
    max(value) FILTER (metric = 'hd95_relative_present') AS hd95_relative_present,
    max(low) FILTER (metric = 'hd95_relative_present') AS hd95_relative_present_low,
    max(high) FILTER (metric = 'hd95_relative_present') AS hd95_relative_present_high,
    max(value) FILTER (metric = 'missed') AS missed,
    max(low) FILTER (metric = 'missed') AS missed_low,
    max(high) FILTER (metric = 'missed') AS missed_high,
    max(coverage) FILTER (metric = 'missed') AS coverage_present,
    coalesce(max(patients) FILTER (metric = 'missed'), 0) AS patients_present,
    coalesce(max(n) FILTER (metric = 'false_alarm'), 0) AS n_absent,
    max(value) FILTER (metric = 'false_alarm') AS false_alarm,
    max(low) FILTER (metric = 'false_alarm') AS false_alarm_low,
    max(high) FILTER (metric = 'false_alarm') AS false_alarm_high,
    max(coverage) FILTER (metric = 'false_alarm') AS coverage_absent
FROM metrics
WHERE metric IN (
        'dice', 'iou', 'catastrophic', 'hd95', 'hd95_relative', 'dice_drop', 'dice_present', 'iou_present',
        'catastrophic_present', 'hd95_present', 'hd95_relative_present', 'missed', 'false_alarm'
    )
    AND coalesce(subgroup_by, 'site') = 'site'
GROUP BY run, subgroup, class;
