-- A row for each probe and each part of the leakage screen. `cases` counts those that the screen found.
-- A flag always stands. A clear finding stands only if `audit_checks` has nothing against it.
CREATE OR REPLACE VIEW audit_findings AS
SELECT
    run, probe,
    CASE WHEN result = 'flagged' OR NOT (unfinished OR partial OR too_wide) THEN result ELSE 'inconclusive' END AS result,
    CASE
        WHEN result = 'flagged' THEN finding
        WHEN unfinished THEN 'The ' || probe || ' check is unfinished; the same audit command resumes it.'
        WHEN result = 'clear' AND partial
            THEN rtrim(finding, '.') || ', but that is on part of the run; audit again once the run is whole.'
        WHEN result = 'clear' AND too_wide
            THEN replace(rtrim(finding, '.'), ', which is no fall of note', '')
                || ', but a fall of 0.05 is not ruled out; audit again.'
        ELSE finding
    END AS finding,
    coalesce(n, 0) AS n, len(leaks) AS cases, position, audited_at
FROM audit_checks;
