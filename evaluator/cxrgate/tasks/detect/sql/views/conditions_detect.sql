-- The hit rule that a run was scored by. The default is iou:0.2 for a box and centre for a point.
CREATE OR REPLACE VIEW conditions_detect AS
SELECT
    run, 0 AS position, 'hit' AS name, true AS required,
    CASE
        WHEN settings['hit'] <> 'default' THEN settings['hit']
        WHEN has_points AND has_boxes THEN 'iou:0.2 for boxes and centre for points'
        WHEN has_points THEN 'centre'
        ELSE 'iou:0.2'
    END AS value
FROM stored_runs
LEFT JOIN (
    SELECT run, bool_or(list_count(x_max) < len(x_max)) AS has_points, bool_or(list_count(x_max) > 0) AS has_boxes
    FROM stored_marks
    GROUP BY run
) AS shapes USING (run)
WHERE task = 'detect'
UNION ALL
-- A share of the diagonal rests on the sizes that an import was told. A run has them from the images.
SELECT run, -1, 'image_sizes', true, settings['image_sizes']
FROM stored_runs
WHERE task = 'detect' AND settings['image_sizes'] IS NOT NULL;
