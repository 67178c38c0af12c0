-- The share of cases that were completed; where cases have labels, the share of labels that got a score.
-- Safe: value
SELECT max(value) AS value FROM figures_coverage WHERE run = $run AND subgroup_by IS NULL;
