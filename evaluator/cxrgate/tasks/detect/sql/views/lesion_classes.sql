-- A row for each class that a detection run was asked about. AP needs boxes with scores throughout the run.
CREATE OR REPLACE VIEW lesion_classes AS
SELECT stored_lesion_classes.*, coalesce(has_ap, false) AS has_ap
FROM stored_lesion_classes
LEFT JOIN (SELECT run, bool_and(has_ap) AS has_ap FROM stored_marks GROUP BY run) AS kinds USING (run);
