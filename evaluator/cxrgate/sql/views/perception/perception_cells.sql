-- A row for each step, stage or level in each subgroup: its accuracies, what guessing would get, and the outcomes.
-- The outcome counts are of the part's own questions in completed cases; failed counts the cases left out.
CREATE OR REPLACE VIEW perception_cells AS
SELECT
    cell.run, cell.part_by, cell.part, cell.position, cell.subgroup_by, cell.subgroup, figure.n, figure.coverage,
    end_to_end, end_to_end_low, end_to_end_high, end_to_end_chance, end_to_end_best_constant,
    oracle_passed, oracle_passed_low, oracle_passed_high, oracle_passed_chance, oracle_passed_best_constant,
    answered, unparsed, empty, refused, filtered, truncated, failed,
    settings['oracle'] AS oracle
FROM (
    SELECT
        run, part_by, part, position, subgroup_by, subgroup,
        avg(chance_so_far) FILTER (correct IS NOT NULL) AS end_to_end_chance,
        avg(chance) FILTER (correct IS NOT NULL) AS oracle_passed_chance,
        list_max(map_values(histogram(truth_key_so_far) FILTER (correct IS NOT NULL))) / count(correct) AS end_to_end_best_constant,
        list_max(map_values(histogram(truth_key) FILTER (correct IS NOT NULL))) / count(correct) AS oracle_passed_best_constant,
        sum(answered)::BIGINT AS answered, sum(unparsed)::BIGINT AS unparsed, sum(empty)::BIGINT AS empty,
        sum(refused)::BIGINT AS refused, sum(filtered)::BIGINT AS filtered, sum(truncated)::BIGINT AS truncated,
        count(*) FILTER (NOT completed) AS failed
    FROM perception_parts
    JOIN case_groups USING (run, case_id)
    LEFT JOIN stored_results USING (run, case_id)
    GROUP BY run, part_by, part, position, subgroup_by, subgroup
) AS cell
JOIN (
    SELECT
        run, part_by, part, subgroup_by, subgroup, max(n) AS n, max(coverage) AS coverage,
        max(value) FILTER (metric = 'end_to_end') AS end_to_end,
        max(low) FILTER (metric = 'end_to_end') AS end_to_end_low,
        max(high) FILTER (metric = 'end_to_end') AS end_to_end_high,
        max(value) FILTER (metric <> 'end_to_end') AS oracle_passed,
        max(low) FILTER (metric <> 'end_to_end') AS oracle_passed_low,
        max(high) FILTER (metric <> 'end_to_end') AS oracle_passed_high
    FROM figures_means
    GROUP BY run, part_by, part, subgroup_by, subgroup
) AS figure
    ON figure.run = cell.run AND figure.part_by = cell.part_by AND figure.part = cell.part
    AND figure.subgroup_by IS NOT DISTINCT FROM cell.subgroup_by AND figure.subgroup IS NOT DISTINCT FROM cell.subgroup
JOIN stored_runs ON stored_runs.run = cell.run;
