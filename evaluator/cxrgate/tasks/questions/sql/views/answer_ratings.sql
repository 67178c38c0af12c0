-- A row for each planned open question and scale. The rating is the jury's mean, and NULL unless every judge gave one.
-- A reply that says nothing is rated 1.
CREATE OR REPLACE VIEW answer_ratings AS
SELECT
    run, case_id, step, scale,
    CASE WHEN answer = '' THEN 1 WHEN count(ratings[scale]) = judges THEN avg(ratings[scale]) END AS rating
FROM (SELECT run, case_id, step, unnest(scales) AS scale FROM stored_open_questions) AS asked
LEFT JOIN stored_open_answers USING (run, case_id, step)
LEFT JOIN stored_judgements USING (run, case_id, step)
LEFT JOIN (SELECT run, count(DISTINCT judge) AS judges FROM stored_judges GROUP BY run) AS jury USING (run)
GROUP BY run, case_id, step, scale, answer, judges;
