-- A row for each true lesion. found is whether any mark finds it, and shown whether that mark reaches the threshold.
-- Both are NULL where the image has no result for the class.
CREATE OR REPLACE VIEW true_lesions AS
SELECT
    run, case_id, lesion, class,
    CASE WHEN truth.x_max IS NOT NULL THEN x0 END AS x_min, CASE WHEN truth.x_max IS NOT NULL THEN y0 END AS y_min,
    truth.x_max, truth.y_max,
    CASE WHEN truth.x_max IS NULL THEN x0 END AS x, CASE WHEN truth.x_max IS NULL THEN y0 END AS y,
    (['small', 'medium', 'large'])[nullif(size, 0)] AS lesion_size, readers,
    CASE WHEN stored_predictions.scores[position] IS NOT NULL THEN list_contains(stored_marks.lesions, lesion) END AS found,
    stored_marks.scores[nullif(list_position(stored_marks.lesions, lesion), 0)] AS score,
    found AND coalesce(score, 1) >= threshold AS shown
FROM (
    SELECT
        run, case_id, generate_subscripts(positions, 1)::INTEGER AS lesion, unnest(positions) AS position,
        unnest(x_min) AS x0, unnest(y_min) AS y0, unnest(x_max) AS x_max, unnest(y_max) AS y_max,
        unnest(sizes) AS size, unnest(readers) AS readers
    FROM stored_lesions
) AS truth
JOIN stored_lesion_classes USING (run, position)
LEFT JOIN stored_marks USING (run, case_id)
LEFT JOIN stored_predictions USING (run, case_id);
