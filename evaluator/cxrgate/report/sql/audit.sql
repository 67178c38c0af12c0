-- Each finding, with the paired change in the task's headline figure where the check reran the model.
SELECT probe, result, finding, audit_findings.n, metric, change AS value, low, high, coverage
FROM audit_findings
LEFT JOIN (FROM audit_metrics WHERE metric IN ('accuracy', 'mauroc', 'dice')) AS changes USING (run, probe)
WHERE run = $run
ORDER BY position, probe;
