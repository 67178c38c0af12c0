-- A row for each planned image and evaluated class. score is the highest mark's: 0 with no mark, and NULL with no result.
-- pointing is 1 if the highest mark hits a lesion, a share if several tie, and NULL with no mark.
CREATE OR REPLACE VIEW marked_images AS
SELECT
    run, case_id, class, position, label, score, pointing,
    pointing IS NOT NULL AND score >= threshold AS flagged,
    coalesce(lesions, 0) AS lesions, coalesce(small, 0) AS small, coalesce(medium, 0) AS medium, coalesce(large, 0) AS large
FROM (
    SELECT
        run, case_id, generate_subscripts(labels, 1)::INTEGER AS position, unnest(labels) AS label,
        unnest(stored_predictions.scores) AS score, unnest(pointing) AS pointing
    FROM stored_cases
    JOIN (SELECT DISTINCT run FROM stored_lesion_classes) AS own USING (run)
    LEFT JOIN stored_predictions USING (run, case_id)
    LEFT JOIN stored_marks USING (run, case_id)
) AS unpacked
JOIN stored_lesion_classes USING (run, position)
LEFT JOIN (
    SELECT
        run, case_id, position, count(*) AS lesions,
        count(*) FILTER (size = 1) AS small, count(*) FILTER (size = 2) AS medium, count(*) FILTER (size = 3) AS large
    FROM (SELECT run, case_id, unnest(positions) AS position, unnest(sizes) AS size FROM stored_lesions) AS truth
    GROUP BY run, case_id, position
) AS counted USING (run, case_id, position);
