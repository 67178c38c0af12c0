-- Every metric of each class: in the whole run, in each subgroup, and in the whole run for each lesion size.
-- A large run that has finished keeps these rows in a table, so that its marks are ranked only once.
CREATE OR REPLACE VIEW froc_cells AS
FROM stored_froc_cells ANTI JOIN unsummarised_runs USING (run)
UNION ALL
SELECT
    run, class, band, subgroup_by, subgroup, (['small', 'medium', 'large'])[nullif(size, 0)] AS lesion_size,
    (
        "sensitivity_at_0.125" + "sensitivity_at_0.25" + "sensitivity_at_0.5"
        + sensitivity_at_1 + sensitivity_at_2 + sensitivity_at_4 + sensitivity_at_8
    ) / 7 AS cpm,
    CASE WHEN has_ap AND lesions > 0 THEN precisions / 101 END AS ap50,
    threshold, images / planned AS coverage, curves.* EXCLUDE (run, subgroup_by, subgroup, size, precisions)
FROM (
    SELECT
        run, position, subgroup_by, subgroup, size,
        planned, images, positives, patients, lesions, flagged_positives, pointing_game, on_lesion, auroc,
        coalesce(sum(marks), 0)::BIGINT AS marks,
        coalesce(sum(found_shown), 0) / nullif(lesions, 0) AS sensitivity,
        CASE WHEN size = 0 THEN coalesce(sum(false_shown), 0) / nullif(images, 0) END AS false_per_image,
        coalesce(max(found) FILTER (false_marks <= images * 0.125), 0) / nullif(lesions, 0) AS "sensitivity_at_0.125",
        coalesce(max(found) FILTER (false_marks <= images * 0.25), 0) / nullif(lesions, 0) AS "sensitivity_at_0.25",
        coalesce(max(found) FILTER (false_marks <= images * 0.5), 0) / nullif(lesions, 0) AS "sensitivity_at_0.5",
        coalesce(max(found) FILTER (false_marks <= images * 1), 0) / nullif(lesions, 0) AS sensitivity_at_1,
        coalesce(max(found) FILTER (false_marks <= images * 2), 0) / nullif(lesions, 0) AS sensitivity_at_2,
        coalesce(max(found) FILTER (false_marks <= images * 4), 0) / nullif(lesions, 0) AS sensitivity_at_4,
        coalesce(max(found) FILTER (false_marks <= images * 8), 0) / nullif(lesions, 0) AS sensitivity_at_8,
        coalesce(sum(best_precision * (coco_recalls(found50, lesions) - coco_recalls(found50 - new50, lesions))), 0) AS precisions
    FROM (
        SELECT
            *,
            max(found50 / nullif(marks50, 0)) OVER (
                PARTITION BY run, position, subgroup_by, subgroup, size ORDER BY step NULLS FIRST
            ) AS best_precision
        FROM (
            SELECT
                whole.*, step, marks, found_shown, false_shown, steps.found50 AS new50,
                sum(steps.found) OVER so_far AS found, sum(steps.false_marks) OVER so_far AS false_marks,
                sum(steps.found50) OVER so_far AS found50, sum(steps.marks50) OVER so_far AS marks50
            FROM froc_images AS whole
            LEFT JOIN froc_steps AS steps
                ON steps.run = whole.run AND steps.position = whole.position AND steps.size = whole.size
                AND steps.subgroup_by IS NOT DISTINCT FROM whole.subgroup_by
                AND steps.subgroup IS NOT DISTINCT FROM whole.subgroup
            WINDOW so_far AS (
                PARTITION BY whole.run, whole.position, whole.subgroup_by, whole.subgroup, whole.size ORDER BY step DESC NULLS LAST
            )
        ) AS running
    ) AS enveloped
    GROUP BY
        run, position, subgroup_by, subgroup, size,
        planned, images, positives, patients, lesions, flagged_positives, pointing_game, on_lesion, auroc
) AS curves
JOIN lesion_classes USING (run, position);
