-- A row for each draft in which a judge lists no error, though by its own labels of the two reports a finding is
-- missed, false or on the other side.
-- A judge that tires of long reports, or obeys a draft, gives such lists.
CREATE OR REPLACE VIEW contradicted_drafts AS
SELECT DISTINCT run, case_id
FROM (
    SELECT
        run, case_id,
        any_value(ratings['errors']) FILTER (step = 'errors') AS errors,
        any_value((details -> '$.statuses')::VARCHAR[]) FILTER (step = 'reference') AS truths,
        any_value((details -> '$.statuses')::VARCHAR[]) FILTER (step = 'draft') AS drafted,
        any_value((details -> '$.sides')::VARCHAR[]) FILTER (step = 'reference') AS true_sides,
        any_value((details -> '$.sides')::VARCHAR[]) FILTER (step = 'draft') AS drafted_sides
    FROM stored_judgements
    WHERE outcome = 'read'
    GROUP BY run, case_id, judge
) AS judged
WHERE errors = 0 AND len([
    own FOR own IN list_zip(truths, drafted, true_sides, drafted_sides)
    IF own[1] NOT IN ('uncertain', own[2]) OR own[1] = 'present' AND own[3] || own[4] IN ('leftright', 'rightleft')
]) > 0;
