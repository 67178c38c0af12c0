-- Cases that are in no figure, by reason.
SELECT 'excluded' AS kind, reason, count(*) AS cases FROM exclusions WHERE run = $run GROUP BY reason
UNION ALL
SELECT 'failed', coalesce(error, 'no reason was stored'), count(*) FROM cases WHERE run = $run AND status = 'failed' GROUP BY error
ORDER BY kind, cases DESC, reason;
