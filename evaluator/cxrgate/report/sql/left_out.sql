-- Cases that are in no metric, and cases that were read with a warning, by reason.
-- Safe: kind, cases
-- Error text: reason
SELECT kind, reason, count(*) AS cases
FROM (
    SELECT 'Excluded' AS kind, reason FROM exclusions WHERE run = $run
    UNION ALL SELECT 'Failed', coalesce(error, 'No reason was stored.') FROM cases WHERE run = $run AND status = 'failed'
    UNION ALL SELECT 'Scored with a warning', unnest(warnings) FROM cases WHERE run = $run AND status = 'completed'
) AS set_apart
GROUP BY kind, reason
ORDER BY kind, cases DESC, reason;
