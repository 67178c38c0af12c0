-- When each run's results or thresholds, and its audit, last changed. A verdict or comparison keeps those that it read.
CREATE OR REPLACE VIEW run_revisions AS
SELECT run, greatest(started_at, finished_at, ended_at) AS results_as_of, audit_as_of
FROM stored_runs
LEFT JOIN (SELECT run, max(ended_at) AS ended_at FROM stored_results GROUP BY run) AS results USING (run)
LEFT JOIN (SELECT run, max(audited_at) AS audit_as_of FROM stored_audit_findings GROUP BY run) AS audits USING (run);
