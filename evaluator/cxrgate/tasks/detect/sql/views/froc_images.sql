-- What each class's metrics are shares of, and those that take an image as a whole: in the whole run, in each subgroup,
-- and for each lesion size (1 to 3, or 0 for all). An image goes with the size of its largest lesion. A summarised run has no rows.
CREATE OR REPLACE VIEW froc_images AS
SELECT
    run, position, subgroup_by, subgroup, size,
    count(*) AS planned, count(score) AS images, count(*) FILTER (is_positive) AS positives,
    coalesce(sum(own) FILTER (score IS NOT NULL), 0)::BIGINT AS lesions,
    count(DISTINCT cluster) FILTER (score IS NOT NULL AND own > 0) AS patients,
    count(*) FILTER (is_positive AND flagged) AS flagged_positives,
    avg(coalesce(pointing, 0)) FILTER (is_positive) AS pointing_game,
    avg(pointing) FILTER (is_positive AND flagged) AS on_lesion,
    avg(outranked) FILTER (is_positive) / nullif(count(*) FILTER (is_negative), 0) AS auroc
FROM (
    SELECT
        *, ([lesions, small, medium, large])[size + 1] AS own,
        score IS NOT NULL AND label = 1 AND size IN (0, largest) AS is_positive
    FROM (
        SELECT *, unnest(CASE WHEN subgroup_by IS NULL THEN [0, 1, 2, 3] ELSE [0] END) AS size
        FROM (
            SELECT
                run, position, subgroup_by, subgroup, cluster, label, score, pointing, flagged, lesions, small, medium, large,
                CASE WHEN large > 0 THEN 3 WHEN medium > 0 THEN 2 WHEN small > 0 THEN 1 ELSE 0 END AS largest,
                score IS NOT NULL AND label = 0 AS is_negative,
                -- The negatives with a lower score, and half of those with the same.
                (sum(is_negative::INTEGER) OVER (ranked ORDER BY score) + sum(is_negative::INTEGER) OVER ranked
                    - sum(is_negative::INTEGER) OVER (ranked ORDER BY score DESC)) / 2 AS outranked
            FROM marked_images
            SEMI JOIN unsummarised_runs USING (run)
            JOIN case_groups USING (run, case_id)
            WINDOW ranked AS (PARTITION BY run, position, subgroup_by, subgroup)
        ) AS placed
    ) AS by_size
) AS kinds
GROUP BY run, position, subgroup_by, subgroup, size
HAVING size = 0 OR sum(own) > 0;
