-- What each image adds to each metric: as a whole (class is NULL) and, where classes are named, for each class.
-- The _present metrics and missed cover the images whose truth holds the class, and false_alarm the others.
-- An unscored image has NULL values. If its truth is unknown too, it lowers the coverage of both kinds of metric,
-- as far as the run has an image that is known to be of that kind.
-- A run has hd95_mm if any image has a spacing, and an image with none then lowers that metric's coverage.
CREATE OR REPLACE VIEW values_segment AS
SELECT
    run, case_id, metric, class, NULL::VARCHAR AS part_by, NULL::VARCHAR AS part, value,
    metric IN ('catastrophic', 'catastrophic_present', 'missed', 'false_alarm') AS is_share,
    CASE
        WHEN metric IN ('dice', 'iou', 'surface_dice', 'dice_present', 'iou_present', 'surface_dice_present')
        THEN 'higher' ELSE 'lower'
    END AS better,
    CASE
        WHEN metric IN ('hd95', 'hd95_present') THEN farthest
        WHEN metric IN ('hd95_mm', 'hd95_mm_present') THEN farthest_mm
    END AS ceiling,
    NOT is_share AS is_measured,
    metric IN ('dice', 'iou', 'hd95', 'hd95_relative', 'catastrophic', 'hd95_mm', 'surface_dice') AS must_hold_on_positives
FROM (
    SELECT
        run, case_id, class, may_be_present, may_be_absent, farthest, farthest_mm, has_tolerance,
        unnest([
            'dice', 'iou', 'hd95', 'hd95_relative', 'catastrophic',
            'dice_present', 'iou_present', 'hd95_present', 'hd95_relative_present', 'catastrophic_present',
            'missed', 'false_alarm', 'hd95_mm', 'surface_dice', 'hd95_mm_present', 'surface_dice_present'
        ]) AS metric,
        unnest([
            dice, iou, hd95, hd95_relative, catastrophic::DOUBLE,
            dice, iou, hd95, hd95_relative, catastrophic::DOUBLE,
            missed::DOUBLE, false_alarm::DOUBLE, hd95_mm, surface_dice, hd95_mm, surface_dice
        ]) AS value
    FROM (
        SELECT
            *,
            coalesce(NOT empty_truth, bool_or(NOT empty_truth) OVER same_class) AS may_be_present,
            coalesce(empty_truth, bool_or(empty_truth) OVER same_class) AS may_be_absent,
            -- The HD95 of an empty mask is the diagonal, but may be rounded a last digit higher.
            coalesce(greatest(diagonal, hd95), max(diagonal) OVER same_class) AS farthest,
            coalesce(greatest(diagonal_mm, hd95_mm), max(diagonal_mm) OVER same_class) AS farthest_mm
        FROM (
            SELECT
                run, case_id, NULL::VARCHAR AS class, dice, iou, hd95, hd95_relative, catastrophic,
                missed, false_alarm, diagonal, empty_truth, hd95_mm, surface_dice, diagonal_mm,
                settings['surface_tolerance'] IS NOT NULL AS has_tolerance
            FROM segmentation_images
            JOIN stored_runs USING (run)

            UNION ALL
            SELECT
                run, case_id, class, dice, iou, hd95, hd95_relative, catastrophic,
                missed, false_alarm, diagonal, truth_pixels = 0, hd95_mm, surface_dice, diagonal_mm,
                settings['surface_tolerance'] IS NOT NULL
            FROM segmentation_overlaps
            JOIN stored_runs USING (run)
            WHERE settings['classes'] IS NOT NULL
        ) AS measured
        WINDOW same_class AS (PARTITION BY run, class)
    ) AS placed
) AS by_metric
WHERE CASE
    WHEN starts_with(metric, 'hd95_mm') AND farthest_mm IS NULL THEN false
    WHEN starts_with(metric, 'surface_dice') AND NOT has_tolerance THEN false
    WHEN metric = 'false_alarm' THEN may_be_absent
    WHEN metric = 'missed' OR ends_with(metric, '_present') THEN may_be_present
    ELSE true
END;
