-- A row for each site and class. The site 'all' is the whole run, and the class NULL the whole image.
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
    max(patients) AS patients
FROM metrics
WHERE metric IN ('dice', 'iou', 'catastrophic', 'hd95', 'hd95_relative', 'dice_drop')
    AND coalesce(subgroup_by, 'site') = 'site'
GROUP BY run, subgroup, class;
