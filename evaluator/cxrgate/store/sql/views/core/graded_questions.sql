-- A row for each planned question. A case counts only once it is completed, so until then its outcome and correct are NULL.
-- chance is a uniform guess over the options, or over their non-empty subsets where several may be right.
CREATE OR REPLACE VIEW graded_questions AS
SELECT
    run, case_id, step, asked.turn, asked.options, asked.truth, asked.multiple,
    coalesce(completed, false) AS completed,
    CASE WHEN completed THEN outcome END AS outcome,
    CASE WHEN completed THEN answer END AS answer,
    CASE WHEN completed THEN correct END AS correct,
    1 / nullif(CASE WHEN asked.multiple THEN pow(2, len(asked.options)) - 1 ELSE len(asked.options) END, 0) AS chance
FROM stored_questions AS asked
LEFT JOIN stored_results USING (run, case_id)
LEFT JOIN responses USING (run, case_id, step);
