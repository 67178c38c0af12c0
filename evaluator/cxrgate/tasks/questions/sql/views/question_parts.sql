-- A row for each planned question of a `questions` run and each part that it counts in: the whole run (NULL, NULL),
-- its step and its kind. Every case weighs the same, so a case's questions within a part share a weight of 1.
CREATE OR REPLACE VIEW question_parts AS
SELECT *, 1 / count(*) OVER (PARTITION BY run, case_id, part_by, part) AS weight
FROM (
    SELECT
        run, case_id, step, outcome, correct, coalesce(chance, 0) AS chance,
        coalesce(lower(accepted[1]), asked.truth::VARCHAR) AS truth_key,
        unnest([NULL, 'step', 'kind']) AS part_by,
        unnest([
            NULL,
            step,
            CASE
                WHEN len(asked.options) = 0 THEN 'exact'
                WHEN asked.multiple THEN 'multiple'
                WHEN lower(array_to_string(list_sort(asked.options), ' ')) IN ('no yes', 'false true') THEN 'yes_no'
                ELSE 'single'
            END
        ]) AS part
    FROM graded_questions
    JOIN stored_questions AS asked USING (run, case_id, step)
    JOIN stored_runs USING (run)
    WHERE task = 'questions'
    UNION ALL
    SELECT run, case_id, step, NULL, correct, 0, NULL, unnest([NULL, 'step', 'kind']), unnest([NULL, step, 'open'])
    FROM open_answers
) AS placed;
