-- A row for each planned case.
CREATE OR REPLACE VIEW cases AS
SELECT
    run, case_id, patient, site, attributes,
    CASE WHEN completed THEN 'completed' WHEN NOT completed THEN 'failed' ELSE 'pending' END AS status,
    error, warnings, files_sha256
FROM stored_cases
LEFT JOIN stored_results USING (run, case_id);
