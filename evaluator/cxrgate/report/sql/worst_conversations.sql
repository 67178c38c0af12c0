-- The ten completed cases with the most wrong answers, and every turn of each.
-- Safe: number, outcome, correct, true_options
-- Free text: site, label, step, hint, question, reply, answer, truth, options
-- Images: images
WITH worst AS (
    SELECT
        run, case_id,
        row_number() OVER (ORDER BY count(*) FILTER (NOT correct) DESC, count(*), md5(case_id)) AS number
    FROM graded_questions
    WHERE run = $run AND completed
    GROUP BY run, case_id
    HAVING NOT bool_and(correct)
    QUALIFY number <= 10
)
SELECT
    number, case_id, patient, site, attributes[$label_by] AS label, step, asked.images, hint, asked.question, reply,
    outcome, answer_text AS answer, correct, asked.options, asked.truth AS true_options,
    array_to_string(list_concat(list_select(asked.options, asked.truth), asked.accepted), ', ') AS truth
FROM worst
JOIN stored_cases USING (run, case_id)
JOIN stored_questions AS asked USING (run, case_id)
JOIN responses USING (run, case_id, step)
ORDER BY number, asked.turn;
