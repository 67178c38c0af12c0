-- A row for each time that a run was gated. latest marks the newest for each policy and baseline.
-- A verdict is outdated once the results or thresholds of the run or its baseline have changed.
CREATE OR REPLACE VIEW verdicts AS
SELECT
    verdict.*,
    decided_at = max(decided_at) OVER (PARTITION BY verdict.run, verdict.policy_sha256, baseline) AS latest,
    coalesce(greatest(gated.finished_at, other.finished_at) > decided_at, false) AS outdated
FROM stored_verdicts AS verdict
JOIN stored_runs AS gated ON gated.run = verdict.run
LEFT JOIN stored_runs AS other ON other.run = verdict.baseline;
