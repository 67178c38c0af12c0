-- Each finding, with the paired change in the task's headline metric where the check reran the model.
-- Safe: probe, result, metric, value, low, high, n, coverage
-- Generated text: finding
SELECT probe, result, finding, audit_findings.n, metric, change AS value, low, high, coverage
FROM audit_findings
LEFT JOIN (
    FROM audit_metrics
    WHERE (run, metric) IN (SELECT (run, audited_metric) FROM stored_runs JOIN task_headlines USING (task))
) AS changes USING (run, probe)
WHERE run = $run
ORDER BY position, probe;
