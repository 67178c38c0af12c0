-- What each image adds to each figure: as a whole (class is NULL) and, where classes are named, for each class.
CREATE OR REPLACE VIEW values_segment AS
SELECT
    run, case_id,
    unnest(['dice', 'iou', 'hd95', 'hd95_relative', 'catastrophic']) AS metric,
    class, NULL::VARCHAR AS part_by, NULL::VARCHAR AS part,
    unnest([dice, iou, hd95, hd95_relative, catastrophic::INTEGER::DOUBLE]) AS value,
    unnest([false, false, false, false, true]) AS is_share,
    unnest(['higher', 'higher', 'lower', 'lower', 'lower']) AS better,
    unnest([true, true, true, true, false]) AS is_measured,
    true AS must_hold_on_positives
FROM (
    SELECT run, case_id, NULL::VARCHAR AS class, dice, iou, hd95, hd95_relative, catastrophic
    FROM segmentation_images

    UNION ALL
    SELECT run, case_id, class, dice, iou, hd95, hd95_relative, catastrophic
    FROM segmentation_overlaps
    JOIN stored_runs USING (run)
    WHERE settings['classes'] IS NOT NULL
) AS measured;
