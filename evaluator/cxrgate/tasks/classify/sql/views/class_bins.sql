-- A row for each class, subgroup and bin of scores, with the sums that its metrics are made of.
-- There are 15 equal bins (lo, hi], with 0 in the first. The bin of cases with no score is NULL.
CREATE OR REPLACE VIEW class_bins AS
FROM stored_class_bins ANTI JOIN unsummarised_runs USING (run)
UNION ALL
SELECT
    run, position, subgroup_by, subgroup, bin,
    sum(labelled) AS labelled,
    sum(positives) AS positives,
    sum(negatives) AS negatives,
    sum(CASE WHEN is_called THEN positives ELSE 0 END) AS tp,
    sum(CASE WHEN is_called THEN negatives ELSE 0 END) AS fp,
    sum(score_sum) AS score_sum,
    sum(squared_error) AS squared_error,
    -- Each positive adds the precision at its own score.
    sum(positives * positives_so_far / at_least) AS precision_sum,
    -- Each negative adds the positives above it, and half of those tied with it. That is all the positives of higher
    -- bins, and within its own bin Mann and Whitney's U, from the positives' mean ranks.
    sum(negatives * positives_so_far)
        + sum(positives) * max(CASE WHEN labelled > 0 THEN at_least ELSE 0 END)
        - sum(positives * (above + at_least) / 2) - sum(positives) * sum(positives) / 2 AS ordered_pairs
FROM (
    SELECT
        *,
        sum(positives::DOUBLE) OVER (
            PARTITION BY run, position, group_number
            ORDER BY bin DESC NULLS LAST, positive_score DESC NULLS FIRST ROWS UNBOUNDED PRECEDING
        ) AS positives_so_far
    FROM (
        -- Only the positives' scores are kept apart, since no other is a step of either curve.
        SELECT
            run, position, group_number, label, score >= threshold AS is_called,
            CASE WHEN score IS NOT NULL THEN greatest(ceil(score * 15), 1)::INTEGER END AS bin,
            CASE WHEN label = 1 THEN score END AS positive_score,
            count(label) AS labelled,
            CASE WHEN label = 1 THEN count(score) ELSE 0 END AS positives,
            CASE WHEN label = 0 THEN count(score) ELSE 0 END AS negatives,
            fsum(score) * (label IS NOT NULL)::INTEGER AS score_sum,
            coalesce(fsum((score - label) * (score - label)), 0 * fsum(score)) AS squared_error,
            min(above) AS above,
            max(at_least) AS at_least
        FROM (
            -- How many labelled cases score more than each, and how many at least as much.
            SELECT *, rank() OVER from_the_top - 1 AS above, count(*) OVER from_the_top AS at_least
            FROM (
                SELECT
                    run, group_number::INTEGER AS group_number,
                    unnest(range(1, len(labels) + 1))::INTEGER AS position, unnest(labels) AS label, unnest(scores) AS score
                FROM (
                    SELECT *, dense_rank() OVER (PARTITION BY run ORDER BY subgroup_by, subgroup) AS group_number
                    FROM case_groups SEMI JOIN unsummarised_runs USING (run)
                ) AS numbered
                JOIN stored_cases USING (run, case_id)
                LEFT JOIN stored_predictions USING (run, case_id)
            ) AS unpacked
            -- Numbers in place of the subgroup's names make the sort much faster. A hash would not do: DuckDB
            -- gives 'Scanner3, room 2' and 'Scanner8, room 9' the same one.
            WINDOW from_the_top AS (
                PARTITION BY run, (group_number::BIGINT << 32) + position
                ORDER BY CASE WHEN label IS NOT NULL THEN score END DESC NULLS LAST
            )
        ) AS ranked
        JOIN stored_classes USING (run, position)
        GROUP BY run, position, group_number, label, is_called, bin, positive_score
    ) AS tied
) AS counted
JOIN (
    -- The same numbers as above, with their names.
    SELECT *, dense_rank() OVER (PARTITION BY run ORDER BY subgroup_by, subgroup) AS group_number
    FROM (SELECT DISTINCT run, subgroup_by, subgroup FROM case_groups SEMI JOIN unsummarised_runs USING (run)) AS named
) AS subgroups USING (run, group_number)
GROUP BY ALL;
