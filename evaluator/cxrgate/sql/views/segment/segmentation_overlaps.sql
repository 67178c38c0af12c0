-- A row for each planned image and class. The figures are NULL until the image is scored.
-- hd95 is in pixels of the true mask; hd95_relative, a share of its diagonal, compares across image sizes.
CREATE OR REPLACE VIEW segmentation_overlaps AS
SELECT
    run, case_id, class, dice, iou, hd95,
    hd95 / sqrt(pow(width, 2) + pow(height, 2)) AS hd95_relative,
    dice < settings['catastrophic_below']::DOUBLE AS catastrophic,
    truth_pixels, predicted_pixels, shared_pixels, width, height, resized
FROM stored_overlaps
JOIN stored_runs USING (run);
