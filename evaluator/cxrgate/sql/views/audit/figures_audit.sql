-- An audit's figures, for policies. audit_flags counts flagged findings; an inconclusive one may be either, so it
-- widens the interval.
CREATE OR REPLACE VIEW figures_audit AS
SELECT
    run, metric || '_change' AS metric, 'probe' AS part_by, probe AS part, 'higher' AS better,
    n, change AS value, low, high, coverage, patients
FROM stored_audit_metrics

UNION ALL BY NAME
SELECT
    run, 'audit_flags' AS metric, CASE WHEN probe IS NOT NULL THEN 'probe' END AS part_by, probe AS part,
    'lower' AS better, max(n) AS n,
    count(*) FILTER (result = 'flagged') AS value,
    count(*) FILTER (result = 'flagged') AS low,
    count(*) FILTER (result <> 'clear') AS high
FROM stored_audit_findings
GROUP BY GROUPING SETS ((run, probe), (run));
