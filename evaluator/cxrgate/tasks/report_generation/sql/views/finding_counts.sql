-- A row for each study and finding: whether the draft found, missed or invented it, as a mean over the jury.
-- An uncertain reference counts for nothing. An uncertain draft is never right, so that hedging earns nothing.
-- A finding on the opposite side is both missed and invented, and one said of both sides that is on one is found and
-- invented. The counts are NULL unless every judgement was read.
CREATE OR REPLACE VIEW finding_counts AS
SELECT
    run, case_id, class, position,
    bool_or(reference IS DISTINCT FROM 'uncertain') AS labelled,
    avg((reference = 'present')::INTEGER) AS positive,
    CASE WHEN bool_and(is_read) THEN avg(is_found::INTEGER) END AS found,
    CASE WHEN bool_and(is_read) THEN avg((reference = 'present' AND NOT is_found)::INTEGER) END AS missed,
    CASE WHEN bool_and(is_read) THEN avg((reference = 'absent' AND draft <> 'absent' OR is_opposite OR is_spread)::INTEGER) END AS invented
FROM (
    SELECT
        *, reference IS NOT NULL AND draft IS NOT NULL AS is_read,
        reference = 'present' AND coalesce(reference_side || draft_side IN ('leftright', 'rightleft'), false) AS is_opposite,
        reference = 'present' AND draft = 'present' AND NOT is_opposite AS is_found,
        is_found AND coalesce(reference_side || draft_side IN ('leftboth', 'rightboth'), false) AS is_spread
    FROM report_findings
) AS compared
GROUP BY run, case_id, class, position;
