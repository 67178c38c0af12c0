-- The latest verdict on each policy.
-- Safe: verdict, baseline, registered, coverage, decided_at, policy_sha256, stale
-- Generated text: policy, notes, policy_text
SELECT verdict, policy, baseline, registered, coverage, notes, decided_at, policy_sha256, policy_text, outdated AS stale
FROM verdicts
WHERE run = $run AND latest
ORDER BY decided_at DESC;
