-- A row for each mark: a box, or a point (x, y). `import detect` reads these columns.
-- result is found, second (it hits only lesions that higher marks found) or false. lesion is its number in true_lesions.
CREATE OR REPLACE VIEW model_marks AS
SELECT
    run, case_id, class,
    CASE WHEN x_max IS NOT NULL THEN x0 END AS x_min, CASE WHEN x_max IS NOT NULL THEN y0 END AS y_min, x_max, y_max,
    CASE WHEN x_max IS NULL THEN x0 END AS x, CASE WHEN x_max IS NULL THEN y0 END AS y,
    score,
    CASE WHEN finds > 0 THEN 'found' WHEN finds = 0 THEN 'false' ELSE 'second' END AS result,
    CASE WHEN finds > 0 THEN finds END AS lesion,
    coalesce(score, 1) >= threshold AS shown
FROM (
    SELECT
        run, case_id, unnest(positions) AS position, unnest(x_min) AS x0, unnest(y_min) AS y0, unnest(x_max) AS x_max,
        unnest(y_max) AS y_max, unnest(scores) AS score, unnest(lesions) AS finds
    FROM stored_marks
) AS unpacked
JOIN stored_lesion_classes USING (run, position);
