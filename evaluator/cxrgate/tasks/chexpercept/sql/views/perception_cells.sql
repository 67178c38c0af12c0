-- A row for each step, stage or level in each subgroup: its accuracies, what guessing would get, and the outcomes.
-- The outcome counts are of the part's own questions in completed cases; failed counts the cases left out.
-- The two halves are stacked and not joined, so that a filter on the run or the subgroup reaches both.
-- The aggregate histogram() would stop such a filter, which list_histogram() does not.
CREATE OR REPLACE VIEW perception_cells AS
SELECT
    run, part_by, part, max(position) AS position, subgroup_by, subgroup, max(n) AS n, max(coverage) AS coverage,
    max(value) FILTER (metric = 'end_to_end') AS end_to_end,
    max(low) FILTER (metric = 'end_to_end') AS end_to_end_low,
    max(high) FILTER (metric = 'end_to_end') AS end_to_end_high,
    max(end_to_end_chance) AS end_to_end_chance,
    max(end_to_end_best_constant) AS end_to_end_best_constant,
    max(value) FILTER (metric <> 'end_to_end') AS oracle_passed,
    max(low) FILTER (metric <> 'end_to_end') AS oracle_passed_low,
    max(high) FILTER (metric <> 'end_to_end') AS oracle_passed_high,
    max(oracle_passed_chance) AS oracle_passed_chance,
    max(oracle_passed_best_constant) AS oracle_passed_best_constant,
    unnest(count_outcomes(any_value(outcomes))), max(failed) AS failed,
    max(settings['oracle']) AS oracle
FROM (
    SELECT
        run, part_by, part, position, subgroup_by, subgroup,
        avg(chance_so_far) FILTER (correct IS NOT NULL) AS end_to_end_chance,
        avg(chance) FILTER (correct IS NOT NULL) AS oracle_passed_chance,
        list_max(map_values(list_histogram(list(truth_key_so_far) FILTER (correct IS NOT NULL))))
            / count(correct) AS end_to_end_best_constant,
        list_max(map_values(list_histogram(list(truth_key) FILTER (correct IS NOT NULL))))
            / count(correct) AS oracle_passed_best_constant,
        flatten(list(outcomes)) AS outcomes,
        count(*) FILTER (NOT completed) AS failed
    FROM perception_parts
    JOIN case_groups USING (run, case_id)
    LEFT JOIN stored_results USING (run, case_id)
    GROUP BY run, part_by, part, position, subgroup_by, subgroup

    UNION ALL BY NAME
    SELECT run, part_by, part, subgroup_by, subgroup, metric, n, coverage, value, low, high
    FROM figures_means
    WHERE part_by IS NOT NULL
) AS halves
JOIN stored_runs USING (run)
WHERE task = 'chexpercept'
GROUP BY run, part_by, part, subgroup_by, subgroup;
