-- A row for each time that a run was gated. latest marks the newest for each policy and baseline.
-- A verdict is outdated once the results, thresholds or audit that it read have changed.
CREATE OR REPLACE VIEW verdicts AS
SELECT
    verdict.run, verdict.decided_at, verdict.verdict, baseline, policy, policy_sha256, policy_text, registered, coverage,
    excluded, outside_predictions, notes,
    verdict.decided_at = max(verdict.decided_at) OVER (PARTITION BY verdict.run, policy_sha256, baseline) AS latest,
    coalesce(
        CASE
            -- Store format 1 kept only the time of the verdict.
            WHEN verdict.results_as_of IS NULL THEN
                greatest(gated.results_as_of, other.results_as_of, CASE WHEN on_audit THEN gated.audit_as_of END) > verdict.decided_at
            ELSE
                verdict.results_as_of <> gated.results_as_of OR baseline_as_of <> other.results_as_of
                OR (on_audit AND verdict.audit_as_of IS DISTINCT FROM gated.audit_as_of)
        END,
        false
    ) AS outdated,
    listed, cases, patients
FROM stored_verdicts AS verdict
JOIN run_revisions AS gated ON gated.run = verdict.run
LEFT JOIN run_revisions AS other ON other.run = verdict.baseline
LEFT JOIN (
    SELECT run, decided_at, bool_or(metric = 'audit_flags' OR contains(group_by, 'probe')) AS on_audit
    FROM stored_verdict_rules
    GROUP BY run, decided_at
) AS rules ON rules.run = verdict.run AND rules.decided_at = verdict.decided_at;
