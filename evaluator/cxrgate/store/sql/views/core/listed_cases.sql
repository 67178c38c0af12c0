-- A row for each case that is stored, whether the run holds it or left it out.
-- status is completed, failed or pending, or else why the case was left out.
CREATE OR REPLACE VIEW listed_cases AS
SELECT
    run, case_id, patient, site, attributes, labels, true AS held,
    CASE WHEN completed THEN 'completed' WHEN NOT completed THEN 'failed' ELSE 'pending' END AS status
FROM stored_cases
LEFT JOIN stored_results USING (run, case_id)

UNION ALL
SELECT run, case_id, patient, site, attributes, labels, false, kind
FROM stored_left_out;
