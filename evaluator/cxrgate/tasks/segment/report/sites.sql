-- A row for each site and for 'all'; class is NULL for the whole image.
-- Safe: class, n, coverage, dice, dice_low, dice_high, iou, iou_low, iou_high, hd95, catastrophic
-- Safe: catastrophic_low, catastrophic_high, dice_drop, dice_drop_low, dice_drop_high, n_present
-- Safe: coverage_present, dice_present, dice_present_low, dice_present_high, missed, missed_low, missed_high
-- Safe: n_absent, coverage_absent, false_alarm, false_alarm_low, false_alarm_high
-- Safe: n_mm, coverage_mm, hd95_mm, hd95_mm_low, hd95_mm_high, surface_dice, surface_dice_low, surface_dice_high
-- Free text: site, home
SELECT
    site, class, n, coverage, dice, dice_low, dice_high, iou, iou_low, iou_high, hd95,
    catastrophic, catastrophic_low, catastrophic_high, dice_drop, dice_drop_low, dice_drop_high,
    n_present, coverage_present, dice_present, dice_present_low, dice_present_high, missed, missed_low, missed_high,
    n_absent, coverage_absent, false_alarm, false_alarm_low, false_alarm_high,
    n_mm, coverage_mm, hd95_mm, hd95_mm_low, hd95_mm_high, surface_dice, surface_dice_low, surface_dice_high,
    recipe ->> '$.benchmark.home' AS home
FROM segmentation_cells
JOIN stored_runs USING (run)
WHERE run = $run
ORDER BY class NULLS FIRST, site <> 'all', site;
