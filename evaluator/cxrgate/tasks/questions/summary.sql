-- Accuracy
SELECT part_by, part, n, questions, accuracy, low, high, chance, best_constant, coverage
FROM question_metrics
WHERE run = $run
QUALIFY part_by = 'all' OR count(*) OVER (PARTITION BY part_by) > 1
ORDER BY part_by, length(part), part;

-- By subgroup
SELECT subgroup_by, subgroup, n, value AS accuracy, low, high, coverage
FROM metrics
WHERE run = $run AND metric = 'accuracy' AND subgroup_by IS NOT NULL AND part_by IS NULL
ORDER BY subgroup_by, subgroup;

-- Ratings, from 1 to 5
SELECT part AS scale, metric, n, value, low, high, coverage, judge_score
FROM metrics
WHERE run = $run AND part_by = 'scale' AND subgroup_by IS NULL
ORDER BY part, metric DESC;

-- The worst subgroup on each scale
SELECT part AS scale, subgroup_by, subgroup, n, value AS rating, low, high, coverage, judge_score
FROM metrics
WHERE run = $run AND metric = 'rating' AND subgroup_by IS NOT NULL AND value IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY part ORDER BY value, subgroup_by, subgroup) = 1
ORDER BY part;

-- Replies
SELECT
    unnest(count_outcomes(list(outcome))),
    count(*) FILTER (outcome = 'failed') AS failed
FROM responses
WHERE run = $run;
