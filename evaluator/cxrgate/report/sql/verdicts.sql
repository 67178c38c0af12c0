-- The latest verdict on each policy. It is stale once the run has changed, even if that change is not finished, or
-- once an audit that its rules rest on was done again.
SELECT
    verdict, policy, baseline, registered, coverage, notes, decided_at, policy_sha256, policy_text,
    outdated
        OR coalesce((SELECT max(ended_at) FROM stored_results WHERE run = $run) > decided_at, false)
        OR decided_at IN (
            SELECT decided_at
            FROM verdict_rules
            JOIN audit_findings USING (run)
            WHERE run = $run AND audited_at > decided_at AND (metric = 'audit_flags' OR ends_with(metric, '_change'))
        ) AS stale
FROM verdicts
WHERE run = $run AND latest
ORDER BY decided_at DESC;
