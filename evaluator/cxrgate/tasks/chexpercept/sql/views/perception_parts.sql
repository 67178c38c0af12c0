-- A row for each case and each step, stage and level that it has. A part is right when all its steps are.
-- The so_far columns take in the earlier parts too. truth_key is equal for two cases that one constant reply gets right.
CREATE OR REPLACE VIEW perception_parts AS
SELECT
    *,
    bool_and(correct) OVER so_far AS correct_so_far,
    product(chance) OVER so_far AS chance_so_far,
    string_agg(truth_key, ' ') OVER so_far AS truth_key_so_far
FROM (
    SELECT
        run, case_id, part_by, part, position,
        bool_and(correct) AS correct,
        product(chance) AS chance,
        string_agg(step || truth::VARCHAR, ' ' ORDER BY turn) AS truth_key,
        list(outcome) AS outcomes
    FROM (
        SELECT
            *,
            unnest(['step', 'stage', 'level']) AS part_by,
            unnest([step, stage, level]) AS part,
            unnest([step_number, stage_number, level_number]) AS position
        FROM perception_answers
    ) AS placed
    GROUP BY ALL
) AS parts
WINDOW so_far AS (PARTITION BY run, case_id, part_by ORDER BY position ROWS UNBOUNDED PRECEDING);
