-- An image is a positive where its true mask holds the structure. That is not known of a mask that was never read.
CREATE OR REPLACE VIEW labels_segment AS
SELECT
    run, case_id, CASE WHEN settings['classes'] IS NOT NULL THEN class END AS class,
    (truth_pixels > 0)::TINYINT AS label
FROM listed_cases
JOIN (SELECT DISTINCT run, class FROM stored_overlaps) AS structures USING (run)
JOIN stored_runs USING (run)
LEFT JOIN stored_overlaps USING (run, case_id, class);
