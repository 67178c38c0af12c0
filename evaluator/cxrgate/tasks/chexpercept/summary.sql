-- Accuracy by path and stage
SELECT
    path, stage, n, end_to_end, end_to_end_low AS low, end_to_end_high AS high, end_to_end_chance AS chance,
    oracle_passed, coverage
FROM stage_metrics
WHERE run = $run
ORDER BY path DESC, position;

-- Depth: stages right in a row
SELECT path, n, depth, low, high, maximum, chance, best_constant, coverage
FROM depth_metrics
WHERE run = $run
ORDER BY path DESC;

-- Replies
SELECT
    unnest(count_outcomes(list(outcome))),
    count(*) FILTER (outcome = 'failed') AS failed,
    count(*) FILTER (careful_answer IS DISTINCT FROM published_answer) AS parsers_disagree
FROM responses
WHERE run = $run;
