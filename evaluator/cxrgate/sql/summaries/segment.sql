-- Means over images, by site
SELECT
    site, n, dice, dice_low AS low, dice_high AS high, iou, hd95, catastrophic, catastrophic_below AS below, coverage
FROM segmentation_metrics
WHERE run = $run
ORDER BY site = 'all', site;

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
WHERE run = $run AND (empty_truth OR empty_prediction)
HAVING count(*) > 0;
