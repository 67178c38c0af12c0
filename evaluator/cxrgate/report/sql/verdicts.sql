-- The latest verdict on each policy. It is stale once the run has changed, even if that change is not finished.
SELECT
    verdict, policy, baseline, registered, coverage, notes, decided_at, policy_sha256, policy_text,
    outdated OR coalesce((SELECT max(ended_at) FROM stored_results WHERE run = $run) > decided_at, false) AS stale
FROM verdicts
WHERE run = $run AND latest
ORDER BY decided_at DESC;
