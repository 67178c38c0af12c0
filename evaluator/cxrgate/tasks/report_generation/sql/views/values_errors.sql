-- Each draft's errors, as a mean over the jury, and NULL unless every judge's list was read.
-- A draft that says nothing, or whose empty list is contradicted, is not free of error, and has no counts.
-- The ceiling is what an unseen draft may have.
CREATE OR REPLACE VIEW values_errors AS
SELECT
    run, case_id,
    unnest([
        'error_free', 'errors', 'false_findings', 'missed_findings', 'wrong_side', 'wrong_severity', 'invented_prior'
    ]) AS metric,
    unnest(CASE WHEN scored_text = '' OR is_contradicted THEN [0] WHEN read = judges THEN means END) AS value,
    unnest(['higher', 'lower', 'lower', 'lower', 'lower', 'lower', 'lower']) AS better,
    unnest([judges = 1, false, false, false, false, false, false]) AS is_share,
    unnest([1, 10, 5, 5, 2, 2, 2]) AS ceiling
FROM stored_reference_reports
JOIN (SELECT run, count(DISTINCT judge) AS judges FROM stored_judges GROUP BY run) AS jury USING (run)
LEFT JOIN stored_drafts USING (run, case_id)
LEFT JOIN (SELECT *, true AS is_contradicted FROM contradicted_drafts) AS contradicted USING (run, case_id)
LEFT JOIN (
    SELECT
        run, case_id, count(*) AS read,
        [
            avg((len(kinds) = 0)::INTEGER), avg(len(kinds)),
            avg(len([kind FOR kind IN kinds IF kind = 'false'])),
            avg(len([kind FOR kind IN kinds IF kind = 'missed'])),
            avg(len([kind FOR kind IN kinds IF kind = 'wrong_side'])),
            avg(len([kind FOR kind IN kinds IF kind = 'wrong_severity'])),
            avg(len([kind FOR kind IN kinds IF kind = 'invented_prior']))
        ] AS means
    FROM (
        SELECT run, case_id, details ->> '$.errors[*].kind' AS kinds
        FROM stored_judgements WHERE step = 'errors' AND outcome = 'read'
    ) AS listed
    GROUP BY run, case_id
) AS counted USING (run, case_id)
WHERE reference IS NOT NULL;
