-- The FROC curve of each class, in the whole run (subgroup_by is NULL) and in each subgroup: a row for each distinct score.
-- Marks with no score have one row, whose threshold is NULL. The last three columns are for the lesions of one size.
CREATE OR REPLACE VIEW froc_group_points AS
SELECT
    points.run, class, points.subgroup_by, points.subgroup, threshold,
    false_marks / images AS false_per_image, found / nullif(lesions, 0) AS sensitivity,
    found_small / nullif(small, 0) AS sensitivity_small, found_medium / nullif(medium, 0) AS sensitivity_medium,
    found_large / nullif(large, 0) AS sensitivity_large
FROM (
    SELECT
        run, position, subgroup_by, subgroup, max(score) AS threshold,
        sum(count(*) FILTER (finds = 0)) OVER so_far AS false_marks, sum(count(*) FILTER (finds > 0)) OVER so_far AS found,
        sum(count(*) FILTER (size = 1)) OVER so_far AS found_small, sum(count(*) FILTER (size = 2)) OVER so_far AS found_medium,
        sum(count(*) FILTER (size = 3)) OVER so_far AS found_large
    FROM (
        SELECT
            run, case_id, unnest(positions) AS position, unnest(scores) AS score, coalesce(unnest(scores), 1) AS level,
            unnest(lesions) AS finds, unnest(lesion_sizes) AS size
        FROM stored_marks
    ) AS unpacked
    JOIN case_groups USING (run, case_id)
    GROUP BY run, position, subgroup_by, subgroup, level
    WINDOW so_far AS (PARTITION BY run, position, subgroup_by, subgroup ORDER BY level DESC)
) AS points
JOIN (
    SELECT
        run, class, position, subgroup_by, subgroup, count(*) AS images,
        sum(lesions) AS lesions, sum(small) AS small, sum(medium) AS medium, sum(large) AS large
    FROM marked_images
    JOIN case_groups USING (run, case_id)
    WHERE score IS NOT NULL
    GROUP BY run, class, position, subgroup_by, subgroup
) AS whole
    ON whole.run = points.run AND whole.position = points.position
    AND whole.subgroup_by IS NOT DISTINCT FROM points.subgroup_by AND whole.subgroup IS NOT DISTINCT FROM points.subgroup;
