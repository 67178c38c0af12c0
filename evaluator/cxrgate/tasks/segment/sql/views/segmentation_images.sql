-- A row for each planned image: the mean over the classes that its true or its predicted mask holds.
-- A class that both lack would add a perfect score for nothing, so it counts only where both masks are empty.
-- empty_truth can be known for an image that is not scored; only a dice says that it is.
CREATE OR REPLACE VIEW segmentation_images AS
SELECT
    run, case_id, site, patient, dice, iou, hd95, hd95_relative,
    dice < settings['catastrophic_below']::DOUBLE AS catastrophic,
    empty_truth, empty_prediction, resized, missed,
    CASE WHEN empty_truth THEN any_false_alarm END AS false_alarm,
    diagonal, hd95_mm, surface_dice, diagonal_mm
FROM (
    SELECT
        run, case_id,
        coalesce(avg(dice) FILTER (present), avg(dice)) AS dice,
        coalesce(avg(iou) FILTER (present), avg(iou)) AS iou,
        coalesce(avg(hd95) FILTER (present), avg(hd95)) AS hd95,
        coalesce(avg(hd95_relative) FILTER (present), avg(hd95_relative)) AS hd95_relative,
        coalesce(avg(hd95_mm) FILTER (present), avg(hd95_mm)) AS hd95_mm,
        coalesce(avg(surface_dice) FILTER (present), avg(surface_dice)) AS surface_dice,
        sum(truth_pixels) = 0 AS empty_truth,
        sum(predicted_pixels) = 0 AS empty_prediction,
        bool_or(resized) AS resized,
        bool_and(missed) AS missed,
        bool_or(false_alarm) AS any_false_alarm,
        max(diagonal) AS diagonal,
        max(diagonal_mm) AS diagonal_mm
    FROM (SELECT *, truth_pixels + predicted_pixels > 0 AS present FROM segmentation_overlaps) AS by_class
    GROUP BY run, case_id
) AS by_image
JOIN stored_cases USING (run, case_id)
JOIN stored_runs USING (run);
