-- A row for each planned image and class. The metrics are NULL until the image is scored.
-- hd95 is in pixels of the true mask; hd95_relative, a share of its diagonal, compares across image sizes.
-- hd95_mm and surface_dice are NULL where the spacing is unknown. In a volume, pixels are voxels.
-- missed is NULL where the truth lacks the class, and false_alarm where it holds it.
CREATE OR REPLACE VIEW segmentation_overlaps AS
SELECT
    run, case_id, class, dice, iou, hd95,
    CASE WHEN hd95 > diagonal THEN 1 ELSE hd95 / diagonal END AS hd95_relative,
    dice < settings['catastrophic_below']::DOUBLE AS catastrophic,
    truth_pixels, predicted_pixels, shared_pixels, width, height, resized,
    CASE WHEN dice IS NOT NULL AND truth_pixels > 0 THEN shared_pixels = 0 END AS missed,
    CASE WHEN dice IS NOT NULL AND truth_pixels = 0 THEN predicted_pixels > 0 END AS false_alarm,
    diagonal, hd95_mm, surface_dice, diagonal_mm, depth
FROM (
    SELECT *, sqrt(pow(width, 2) + pow(height, 2) + pow(coalesce(depth, 0), 2)) AS diagonal FROM stored_overlaps
) AS overlap
JOIN stored_runs USING (run);
