-- A case with an open question is scored only when every judgement of it could be read.
CREATE OR REPLACE VIEW labels_questions AS
SELECT run, case_id, NULL::TINYINT AS label, true AS labelled, count(rating) = count(*) AS scored
FROM answer_ratings
GROUP BY run, case_id;
