-- Safe: level, n, coverage, oracle, end_to_end, end_to_end_low, end_to_end_high, end_to_end_chance
-- Safe: end_to_end_best_constant, oracle_passed, oracle_passed_low, oracle_passed_high, oracle_passed_chance
-- Safe: oracle_passed_best_constant
SELECT
    level, n, coverage, oracle,
    end_to_end, end_to_end_low, end_to_end_high, end_to_end_chance, end_to_end_best_constant,
    oracle_passed, oracle_passed_low, oracle_passed_high, oracle_passed_chance, oracle_passed_best_constant
FROM level_metrics
WHERE run = $run
ORDER BY position;
