-- With a judge, a row for each listed study and finding, whose label is the jury's majority. Else one for each study.
CREATE OR REPLACE VIEW labels_reports AS
SELECT
    run, case_id, class, CASE WHEN labelled THEN (positive >= 0.5)::TINYINT END AS label,
    coalesce(labelled, NOT held) AS labelled, found IS NOT NULL AS scored
FROM listed_cases
JOIN stored_report_classes USING (run)
LEFT JOIN finding_counts USING (run, case_id, class)
UNION ALL
SELECT run, case_id, NULL, NULL, reference IS NOT NULL, true
FROM stored_reference_reports
ANTI JOIN stored_report_classes USING (run);
