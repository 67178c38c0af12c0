-- Detection's rows of `metrics`: each class's, and their mean over all classes and over each band.
-- False marks are summed instead, since a reader sees those of every class.
CREATE OR REPLACE VIEW figures_detect AS
SELECT
    run, metric, target.class AS class, target.part_by AS part_by, target.part AS part, subgroup_by, subgroup,
    CASE metric WHEN 'false_per_image' THEN 'lower' ELSE 'higher' END AS better,
    CASE metric WHEN 'false_per_image' THEN sum(value) ELSE avg(value) END AS value,
    max(images) AS n, sum(images) / sum(planned) AS coverage, count(value) AS classes,
    min(positives) FILTER (value IS NOT NULL) AS positives,
    CASE WHEN metric <> 'false_per_image' THEN coalesce(min(patients) FILTER (value IS NOT NULL), 0) END AS patients
FROM (
    SELECT
        run, subgroup_by, subgroup, lesion_size, images, planned, positives, patients, target,
        unnest([
            'cpm', 'ap50', 'pointing_game', 'auroc', 'on_lesion', 'sensitivity', 'false_per_image',
            'sensitivity_at_0.125', 'sensitivity_at_0.25', 'sensitivity_at_0.5',
            'sensitivity_at_1', 'sensitivity_at_2', 'sensitivity_at_4', 'sensitivity_at_8'
        ]) AS metric,
        unnest([
            cpm, ap50, pointing_game, auroc, on_lesion, sensitivity, false_per_image,
            "sensitivity_at_0.125", "sensitivity_at_0.25", "sensitivity_at_0.5",
            sensitivity_at_1, sensitivity_at_2, sensitivity_at_4, sensitivity_at_8
        ]) AS value
    FROM (
        SELECT
            *,
            unnest(CASE
                WHEN lesion_size IS NULL THEN [
                    {'class': class, 'part_by': NULL, 'part': NULL},
                    {'class': NULL, 'part_by': NULL, 'part': NULL},
                    {'class': NULL, 'part_by': 'band', 'part': band}
                ]
                ELSE [
                    {'class': class, 'part_by': 'lesion_size', 'part': lesion_size},
                    {'class': NULL, 'part_by': 'lesion_size', 'part': lesion_size}
                ]
            END) AS target
        FROM froc_cells
    ) AS counted_in
) AS unpacked
WHERE lesion_size IS NULL OR metric <> 'false_per_image'
GROUP BY run, metric, target.class, target.part_by, target.part, subgroup_by, subgroup;
