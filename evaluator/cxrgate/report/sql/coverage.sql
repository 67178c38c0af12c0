-- The share of cases that were completed; in classification, the share of labels that got a score.
SELECT max(value) AS value FROM figures_coverage WHERE run = $run AND subgroup_by IS NULL;
