-- A row for each probe and each part of the leakage screen. `cases` counts those that the screen found.
CREATE OR REPLACE VIEW audit_findings AS
SELECT run, probe, result, finding, n, len(leaks) AS cases, position, audited_at
FROM stored_audit_findings;
