-- Safe: part_by, value, low, high, n, coverage, chance, best_constant, questions
-- Free text: part
SELECT part_by, part, accuracy AS value, low, high, chance, best_constant, n, questions, coverage
FROM question_metrics
WHERE run = $run
QUALIFY part_by = 'all' OR count(*) OVER (PARTITION BY part_by) > 1
ORDER BY part_by, length(part), part;
