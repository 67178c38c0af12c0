-- A row for each draft in which a judge lists no error, though by its own labels of the two reports a finding is
-- missed or false. A judge that tires of long reports, or obeys a draft, gives such lists.
CREATE OR REPLACE VIEW contradicted_drafts AS
SELECT DISTINCT run, case_id
FROM (
    SELECT
        run, case_id,
        any_value(ratings['errors']) FILTER (step = 'errors') AS errors,
        any_value((details -> '$.statuses')::VARCHAR[]) FILTER (step = 'reference') AS truths,
        any_value((details -> '$.statuses')::VARCHAR[]) FILTER (step = 'draft') AS drafted
    FROM stored_judgements
    WHERE outcome = 'read'
    GROUP BY run, case_id, judge
) AS judged
WHERE errors = 0 AND len([pair FOR pair IN list_zip(truths, drafted) IF pair[1] NOT IN ('uncertain', pair[2])]) > 0;
