-- A row for each step alone, over all the cases that have it.
CREATE OR REPLACE VIEW step_metrics AS
SELECT
    run, part AS step, n, oracle_passed AS accuracy, oracle_passed_low AS low, oracle_passed_high AS high,
    oracle_passed_chance AS chance, oracle_passed_best_constant AS best_constant, coverage,
    answered, unparsed, empty, refused, filtered, truncated, failed, position
FROM perception_cells
WHERE part_by = 'step' AND subgroup_by IS NULL;
