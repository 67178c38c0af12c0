-- A row for each case that the leakage screen found, with the case, file or patient that it matches.
CREATE OR REPLACE VIEW audit_leaks AS
SELECT run, probe, leak.case_id AS case_id, leak.other AS other, leak.similarity AS similarity
FROM (SELECT run, probe, unnest(leaks) AS leak FROM stored_audit_findings) AS found;
