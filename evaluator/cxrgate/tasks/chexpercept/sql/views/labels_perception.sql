-- A CheXpercept case is a positive where its image shows the lesion.
CREATE OR REPLACE VIEW labels_perception AS
SELECT run, case_id, NULL::VARCHAR AS class, (attributes['path'] <> 'lesion_free')::TINYINT AS label
FROM listed_cases
JOIN stored_runs USING (run)
WHERE task = 'chexpercept';
