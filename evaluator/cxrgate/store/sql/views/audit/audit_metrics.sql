-- A row for each probe and metric: the rerun's metric minus the run's, on the same cases, with its 95% interval.
-- `agreement` is the share of answers or scores that stayed as they were, so its original is 1.
CREATE OR REPLACE VIEW audit_metrics AS
SELECT
    run, probe, metric, change, low, high, original, probed, n, patients, coverage, probe_run,
    coalesce(method, 'bootstrap') AS method
FROM stored_audit_metrics
WHERE probe_run <> '';
