-- The twelve open answers with the lowest rating on any scale, with a row for each scale.
-- Safe: number, rating
-- Free text: site, scale, question, reference, rubric, reply
-- Images: images
WITH worst AS (
    SELECT case_id, step, row_number() OVER (ORDER BY min(rating), avg(rating), md5(case_id), step) AS number
    FROM answer_ratings
    WHERE run = $run
    GROUP BY case_id, step
    HAVING min(rating) < 4
    QUALIFY number <= 12
)
SELECT number, case_id, patient, site, stored_cases.images, question, reference, rubric, reply, scale, rating
FROM worst
JOIN answer_ratings USING (case_id, step)
JOIN open_answers USING (run, case_id, step)
JOIN stored_cases USING (run, case_id)
WHERE run = $run
ORDER BY number, rating, scale;
