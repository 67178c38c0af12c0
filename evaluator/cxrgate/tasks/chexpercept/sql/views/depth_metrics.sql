-- A row for each path: the mean number of stages right in a row from the start, over cases that have their whole path.
-- Depth is no share, so its interval is a bootstrap's. The best constant replies are some case's own truth.
CREATE OR REPLACE VIEW depth_metrics AS
SELECT
    run, path, n, depth, low, high,
    CASE path WHEN 'revision_required' THEN 4 WHEN 'revision_free' THEN 3 ELSE 1 END AS maximum,
    chance_total / n AS chance, best_total / n AS best_constant, coverage,
    unnest(count_outcomes(outcomes)), failed
FROM (
    SELECT run, subgroup AS path, n, value AS depth, coverage FROM figures_means WHERE metric = 'depth' AND subgroup_by = 'path'
) AS figure
LEFT JOIN (
    SELECT run, subgroup AS path, low, high FROM stored_intervals WHERE metric = 'depth' AND subgroup_by = 'path'
) AS bounds USING (run, path)
LEFT JOIN (
    SELECT run, path, sum(chance_depth) AS chance_total, max(copycat_total) AS best_total
    FROM (
        SELECT run, path, case_id, sum(credit * chance_so_far) AS chance_depth, sum(shared_credit) AS copycat_total
        FROM (
            SELECT *, sum(credit) OVER (PARTITION BY run, path, truth_key_so_far) AS shared_credit
            FROM perception_credits
            WHERE correct_so_far IS NOT NULL
        ) AS credits
        GROUP BY ALL
    ) AS by_case
    GROUP BY ALL
) AS guessing USING (run, path)
LEFT JOIN (
    SELECT run, path, flatten(list(outcomes)) AS outcomes, max(failed) AS failed
    FROM (
        SELECT run, subgroup AS path, part, flatten(list(outcomes)) AS outcomes, count(*) FILTER (NOT completed) AS failed
        FROM perception_parts
        JOIN case_groups USING (run, case_id)
        LEFT JOIN stored_results USING (run, case_id)
        WHERE part_by = 'stage' AND subgroup_by = 'path'
        GROUP BY ALL
    ) AS by_stage
    GROUP BY ALL
) AS replies USING (run, path);
