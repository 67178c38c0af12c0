-- An audit's metrics, for policies. audit_flags counts flagged findings; an inconclusive one may be either, so it
-- widens the interval. Every probe has a row for every change, so that `every: probe` cannot pass over one that is
-- unfinished, and a change that was measured on part of the run has no interval.
CREATE OR REPLACE VIEW figures_audit AS
SELECT
    run, metric || '_change' AS metric, 'probe' AS part_by, probe AS part, 'higher' AS better,
    measured.n,
    CASE WHEN NOT unfinished THEN change END AS value,
    CASE WHEN NOT (unfinished OR partial) THEN low END AS low,
    CASE WHEN NOT (unfinished OR partial) THEN high END AS high,
    coverage, patients,
    coalesce(measured.method, 'bootstrap') AS method
FROM audit_checks
JOIN (SELECT DISTINCT run, metric FROM stored_audit_metrics) AS named USING (run)
LEFT JOIN stored_audit_metrics AS measured USING (run, probe, metric)
WHERE leaks IS NULL

UNION ALL BY NAME
SELECT
    run, 'audit_flags' AS metric, CASE WHEN probe IS NOT NULL THEN 'probe' END AS part_by, probe AS part,
    'lower' AS better, max(n) AS n,
    count(*) FILTER (result = 'flagged') AS value,
    count(*) FILTER (result = 'flagged') AS low,
    count(*) FILTER (result <> 'clear') AS high,
    'exact' AS method
FROM audit_findings
GROUP BY GROUPING SETS ((run, probe), (run));
