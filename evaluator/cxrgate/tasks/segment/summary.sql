-- Means over images, by site
SELECT
    site, n, dice, dice_low AS low, dice_high AS high, iou, hd95, catastrophic, catastrophic_below AS below, coverage
FROM segmentation_metrics
WHERE run = $run
ORDER BY site = 'all', site;

-- HD95 in millimetres
SELECT
    coalesce(class, 'any') AS class, site, n_mm AS n, hd95_mm, hd95_mm_low AS low, hd95_mm_high AS high,
    hd95_mm_present, coverage_mm AS coverage
FROM segmentation_cells AS cells
WHERE run = $run AND n_mm IS NOT NULL
ORDER BY cells.class NULLS FIRST, site = 'all', site;

-- Surface Dice
SELECT
    coalesce(class, 'any') AS class, site, n_mm AS n, settings['surface_tolerance'] || ' mm' AS tolerance, surface_dice,
    surface_dice_low AS low, surface_dice_high AS high, surface_dice_present AS present, coverage_mm AS coverage
FROM segmentation_cells AS cells
JOIN stored_runs USING (run)
WHERE run = $run AND n_mm IS NOT NULL AND settings['surface_tolerance'] IS NOT NULL
ORDER BY cells.class NULLS FIRST, site = 'all', site;

-- Scored images with no spacing, which are in no figure in millimetres
SELECT
    site, count(*) AS images,
    'give their DICOM files or a column called spacing, and add --fresh' AS fix
FROM segmentation_images
JOIN stored_runs USING (run)
WHERE run = $run AND dice IS NOT NULL AND hd95_mm IS NULL AND (
    settings['surface_tolerance'] IS NOT NULL
    OR EXISTS (FROM stored_overlaps WHERE run = $run AND diagonal_mm IS NOT NULL)
)
GROUP BY site
ORDER BY site;

-- Only the images whose true mask holds the structure
SELECT
    coalesce(class, 'any') AS class, site, n_present AS n, dice_present, dice_present_low AS low,
    dice_present_high AS high, iou_present, hd95_present, missed, coverage_present AS coverage
FROM segmentation_cells AS cells
WHERE run = $run
QUALIFY max(n_absent) OVER (PARTITION BY run, cells.class) > 0
ORDER BY cells.class NULLS FIRST, site = 'all', site;

-- Only the images whose true mask lacks it
SELECT
    coalesce(class, 'any') AS class, site, n_absent AS n, false_alarm, false_alarm_low AS low,
    false_alarm_high AS high, coverage_absent AS coverage
FROM segmentation_cells AS cells
WHERE run = $run AND n_absent > 0
ORDER BY cells.class NULLS FIRST, site = 'all', site;

-- Drop in Dice from the home site
SELECT home, site, dice_drop, dice_drop_low AS low, dice_drop_high AS high
FROM segmentation_metrics
WHERE run = $run AND site NOT IN (home, 'all')
ORDER BY dice_drop DESC, site;

-- By class
SELECT class, site, n, dice, dice_low AS low, dice_high AS high, iou, hd95, catastrophic, coverage
FROM segmentation_cells
WHERE run = $run AND class IS NOT NULL
ORDER BY class, site = 'all', site;

-- Images with an empty mask: Dice is 1 where both are empty, and 0 where one is
SELECT
    count(*) FILTER (empty_truth AND empty_prediction) AS both_empty,
    count(*) FILTER (NOT empty_prediction) AS only_truth_empty,
    count(*) FILTER (NOT empty_truth) AS only_prediction_empty
FROM segmentation_images
WHERE run = $run AND dice IS NOT NULL AND (empty_truth OR empty_prediction)
HAVING count(*) > 0;
