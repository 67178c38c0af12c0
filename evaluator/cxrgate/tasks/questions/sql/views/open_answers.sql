-- A row for each planned open question. It is correct when the jury's mean rating for accuracy is 4 or more.
CREATE OR REPLACE VIEW open_answers AS
SELECT run, case_id, step, turn, question, reference, rubric, answer AS reply, accuracy, accuracy >= 4 AS correct, images
FROM stored_open_questions
LEFT JOIN stored_open_answers USING (run, case_id, step)
JOIN (SELECT run, case_id, step, rating AS accuracy FROM answer_ratings WHERE scale = 'accuracy') AS rated
    USING (run, case_id, step);
