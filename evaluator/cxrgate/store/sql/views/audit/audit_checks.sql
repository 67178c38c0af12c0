-- Each check of an audit, with what keeps its stored finding from standing for the run as it is now.
--   unfinished: a rerun was started, and no finding followed. Only store format 1 leaves that unrecorded.
--   partial: the check saw only part of the run.
--   too_wide: an interval allows a fall of 0.05, which store format 1 could still call clear.
CREATE OR REPLACE VIEW audit_checks AS
WITH reruns AS (
    SELECT parent AS run, probe, max(started_at) AS started_at FROM stored_runs WHERE probe IS NOT NULL GROUP BY ALL
), progress AS (
    SELECT
        run, count(*) AS ended, count(*) FILTER (completed) AS completed,
        max(ended_at) FILTER (completed) AS last_completed_at
    FROM stored_results
    GROUP BY run
), lowest AS (
    SELECT
        run, probe,
        min(low) FILTER (metric = audited_metric) AS score_low,
        min(low) FILTER (metric = 'agreement') AS agreement_low
    FROM stored_audit_metrics
    JOIN (SELECT run, audited_metric FROM stored_runs JOIN task_headlines USING (task)) AS headlines USING (run)
    GROUP BY run, probe
), checks AS (
    SELECT run, probe, position, result, finding, n, leaks, audited_at, run_completed, started_at AS rerun_started_at
    FROM stored_audit_findings
    FULL JOIN reruns USING (run, probe)
)
SELECT
    run, probe, coalesce(position, 0) AS position, result, finding, n, leaks,
    coalesce(audited_at, rerun_started_at) AS audited_at,
    result IS NULL OR coalesce(run_completed IS NULL AND rerun_started_at > audited_at, false) AS unfinished,
    coalesce(CASE
        WHEN probe = 'patients_within' THEN false
        WHEN leaks IS NOT NULL THEN n < total_cases
        WHEN ended < total_cases THEN true
        WHEN run_completed IS NOT NULL THEN run_completed < completed
        -- Merged shards keep their own times, so only the end of the merge shows that they came later.
        ELSE last_completed_at > audited_at OR (run IN (SELECT run FROM stored_shards) AND finished_at > audited_at)
    END, false) AS partial,
    coalesce(probe NOT IN ('blank', 'other_patient') AND (
        score_low <= -0.05 OR (run_completed IS NULL AND probe IN ('repeat', 'reordered') AND agreement_low <= -0.05)
    ), false) AS too_wide
FROM checks
JOIN (SELECT run, total_cases, finished_at FROM stored_runs) AS audited USING (run)
LEFT JOIN progress USING (run)
LEFT JOIN lowest USING (run, probe);
