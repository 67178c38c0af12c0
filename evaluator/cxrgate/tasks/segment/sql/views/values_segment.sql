-- What each image adds to each metric: as a whole (class is NULL) and, where classes are named, for each class.
-- The _present metrics and missed cover the images whose truth holds the class, and false_alarm the others.
-- An unscored image has NULL values. If its truth is unknown too, it lowers the coverage of both kinds of metric,
-- as far as the run has an image that is known to be of that kind.
CREATE OR REPLACE VIEW values_segment AS
SELECT
    run, case_id, metric, class, NULL::VARCHAR AS part_by, NULL::VARCHAR AS part, value,
    metric IN ('catastrophic', 'catastrophic_present', 'missed', 'false_alarm') AS is_share,
    CASE WHEN metric IN ('dice', 'iou', 'dice_present', 'iou_present') THEN 'higher' ELSE 'lower' END AS better,
    CASE WHEN metric IN ('hd95', 'hd95_present') THEN farthest END AS ceiling,
    NOT is_share AS is_measured,
    metric IN ('dice', 'iou', 'hd95', 'hd95_relative', 'catastrophic') AS must_hold_on_positives
FROM (
    SELECT
        run, case_id, class, may_be_present, may_be_absent, farthest,
        unnest([
            'dice', 'iou', 'hd95', 'hd95_relative', 'catastrophic',
            'dice_present', 'iou_present', 'hd95_present', 'hd95_relative_present', 'catastrophic_present',
            'missed', 'false_alarm'
        ]) AS metric,
        unnest([
            dice, iou, hd95, hd95_relative, catastrophic::DOUBLE,
            dice, iou, hd95, hd95_relative, catastrophic::DOUBLE,
            missed::DOUBLE, false_alarm::DOUBLE
        ]) AS value
    FROM (
        SELECT
            *,
            coalesce(NOT empty_truth, bool_or(NOT empty_truth) OVER same_class) AS may_be_present,
            coalesce(empty_truth, bool_or(empty_truth) OVER same_class) AS may_be_absent,
            -- The HD95 of an empty mask is the diagonal, but may be rounded a last digit higher.
            coalesce(greatest(diagonal, hd95), max(diagonal) OVER same_class) AS farthest
        FROM (
            SELECT
                run, case_id, NULL::VARCHAR AS class, dice, iou, hd95, hd95_relative, catastrophic,
                missed, false_alarm, diagonal, empty_truth
            FROM segmentation_images

            UNION ALL
            SELECT
                run, case_id, class, dice, iou, hd95, hd95_relative, catastrophic,
                missed, false_alarm, diagonal, truth_pixels = 0
            FROM segmentation_overlaps
            JOIN stored_runs USING (run)
            WHERE settings['classes'] IS NOT NULL
        ) AS measured
        WINDOW same_class AS (PARTITION BY run, class)
    ) AS placed
) AS by_metric
WHERE CASE
    WHEN metric = 'false_alarm' THEN may_be_absent
    WHEN metric = 'missed' OR ends_with(metric, '_present') THEN may_be_present
    ELSE true
END;
