-- Safe: stage, position, value, low, high, n, coverage, chance
-- Free text: lesion
SELECT
    lesion, stage, position, n, coverage, oracle_passed AS value, oracle_passed_low AS low, oracle_passed_high AS high,
    oracle_passed_chance AS chance
FROM lesion_metrics
WHERE run = $run
ORDER BY lesion, position;
