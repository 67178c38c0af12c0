-- Each rule of the latest verdicts, the failed ones first. Against a baseline or readers, value is the run's metric
-- minus theirs, so the bar is the margin on the side that is worse.
-- Safe: decided_at, position, rule, metric, method, result, value, low, high, n, coverage, is_difference, from_below, bar_at
-- Generated text: description, explanation, rests_on
SELECT
    decided_at, position, rule, metric, result, description, reason AS explanation, value, low, high, method, n, rests_on,
    verdict_rules.coverage,
    bar LIKE 'no_worse_than_%' AS is_difference,
    from_below,
    CASE WHEN is_difference AND from_below THEN -bar_value ELSE bar_value END AS bar_at
FROM verdict_rules
JOIN verdicts USING (run, decided_at)
WHERE run = $run AND latest
ORDER BY decided_at DESC, list_position(['fail', 'inconclusive', 'pass'], result), position;
