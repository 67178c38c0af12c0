-- A row for each planned image and class. The metrics are NULL until the image is scored.
-- hd95 is in pixels of the true mask; hd95_relative, a share of its diagonal, compares across image sizes.
-- missed is NULL where the truth lacks the class, and false_alarm where it holds it.
CREATE OR REPLACE VIEW segmentation_overlaps AS
SELECT
    run, case_id, class, dice, iou, hd95,
    hd95 / sqrt(pow(width, 2) + pow(height, 2)) AS hd95_relative,
    dice < settings['catastrophic_below']::DOUBLE AS catastrophic,
    truth_pixels, predicted_pixels, shared_pixels, width, height, resized,
    CASE WHEN dice IS NOT NULL AND truth_pixels > 0 THEN shared_pixels = 0 END AS missed,
    CASE WHEN dice IS NOT NULL AND truth_pixels = 0 THEN predicted_pixels > 0 END AS false_alarm,
    sqrt(pow(width, 2) + pow(height, 2)) AS diagonal
FROM stored_overlaps
JOIN stored_runs USING (run);
