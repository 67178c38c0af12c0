-- A row for each site, and for 'all': means over images. dice_drop is NULL at the home site, and when none is named.
CREATE OR REPLACE VIEW segmentation_metrics AS
SELECT
    run, site, n, dice, iou, catastrophic,
    dice_low, dice_high, iou_low, iou_high, catastrophic_low, catastrophic_high,
    hd95, hd95_low, hd95_high, hd95_relative, hd95_relative_low, hd95_relative_high,
    dice_drop, dice_drop_low, dice_drop_high, coverage, patients,
    settings['catastrophic_below']::DOUBLE AS catastrophic_below,
    recipe ->> '$.benchmark.home' AS home,
    n_present,
    dice_present, dice_present_low, dice_present_high,
    iou_present, iou_present_low, iou_present_high,
    catastrophic_present, catastrophic_present_low, catastrophic_present_high,
    hd95_present, hd95_present_low, hd95_present_high,
    hd95_relative_present, hd95_relative_present_low, hd95_relative_present_high,
    missed, missed_low, missed_high,
    coverage_present, patients_present,
    n_absent, false_alarm, false_alarm_low, false_alarm_high, coverage_absent,
    hd95_mm, hd95_mm_low, hd95_mm_high,
    surface_dice, surface_dice_low, surface_dice_high,
    hd95_mm_present, hd95_mm_present_low, hd95_mm_present_high,
    surface_dice_present, surface_dice_present_low, surface_dice_present_high,
    n_mm, coverage_mm,
    settings['surface_tolerance']::DOUBLE AS surface_tolerance
FROM segmentation_cells
JOIN stored_runs USING (run)
WHERE class IS NULL;
