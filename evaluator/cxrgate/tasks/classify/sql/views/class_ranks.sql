-- A row for each class, subgroup and distinct score, so that tied scores are one threshold.
-- called_positives and called_negatives count the cases that score at least this.
-- Cases with no score have a last row of their own, in which they count only as labelled.
CREATE OR REPLACE VIEW class_ranks AS
SELECT
    *,
    -- Doubles hold counts exactly, and add faster than the 128-bit integers that sum() would use.
    (sum(positives::DOUBLE) OVER from_the_top)::BIGINT AS called_positives,
    (sum(negatives::DOUBLE) OVER from_the_top)::BIGINT AS called_negatives
FROM (
    SELECT
        run, position, subgroup_by, subgroup, score,
        count(label) AS labelled,
        count(score) FILTER (label = 1) AS positives,
        count(score) FILTER (label = 0) AS negatives
    FROM (
        SELECT
            run, subgroup_by, subgroup,
            unnest(range(1, len(labels) + 1))::INTEGER AS position, unnest(labels) AS label, unnest(scores) AS score
        FROM stored_cases
        JOIN case_groups USING (run, case_id)
        LEFT JOIN stored_predictions USING (run, case_id)
    ) AS unpacked
    GROUP BY run, position, subgroup_by, subgroup, score
) AS tied
WINDOW from_the_top AS (
    PARTITION BY run, position, subgroup_by, subgroup ORDER BY score DESC NULLS LAST ROWS UNBOUNDED PRECEDING
);
