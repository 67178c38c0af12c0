-- At the threshold: the six images with the most missed lesions, the six with the highest false marks, and their shapes.
-- Safe: number, missed, false_marks, width, height, kind, x_min, y_min, x_max, y_max, x, y, score
-- Free text: site, class
-- Images: images
WITH shapes AS (
    SELECT
        case_id, class, CASE WHEN shown THEN 'found' ELSE 'missed' END AS kind, x_min, y_min, x_max, y_max, x, y,
        CASE WHEN NOT shown THEN score END AS score
    FROM true_lesions
    WHERE run = $run AND found IS NOT NULL
    UNION ALL
    SELECT case_id, class, CASE result WHEN 'false' THEN 'false' ELSE 'hit' END, x_min, y_min, x_max, y_max, x, y, score
    FROM model_marks
    WHERE run = $run AND shown
), counted AS (
    SELECT
        case_id, count(*) FILTER (kind = 'missed') AS missed, count(*) FILTER (kind = 'false') AS false_marks,
        max(score) FILTER (kind = 'false') AS highest_false
    FROM shapes
    GROUP BY case_id
    QUALIFY (missed > 0 AND row_number() OVER (ORDER BY missed DESC, md5(case_id)) <= 6)
        OR (false_marks > 0 AND row_number() OVER (ORDER BY highest_false DESC NULLS LAST, false_marks DESC, md5(case_id)) <= 6)
)
SELECT
    dense_rank() OVER (ORDER BY missed DESC, false_marks DESC, md5(case_id)) AS number,
    case_id, patient, site, images, width, height, missed, false_marks, shapes.* EXCLUDE (case_id)
FROM counted
JOIN shapes USING (case_id)
JOIN (SELECT case_id, patient, site, images FROM stored_cases WHERE run = $run) AS about USING (case_id)
JOIN (SELECT case_id, width, height FROM stored_marks WHERE run = $run) AS sizes USING (case_id)
QUALIFY row_number() OVER (PARTITION BY case_id, kind ORDER BY score DESC, class, x_min, y_min, x, y) <= 12
ORDER BY number, list_position(['missed', 'false', 'found', 'hit'], kind), score DESC, class, x_min, y_min, x, y;
