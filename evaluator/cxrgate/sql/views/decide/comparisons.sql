-- A row for each figure on which `cxrgate compare` held a run against a baseline.
-- It is outdated once the results or thresholds of either have changed.
CREATE OR REPLACE VIEW comparisons AS
SELECT
    comparison.*,
    coalesce(greatest(candidate.finished_at, other.finished_at) > compared_at, false) AS outdated
FROM stored_comparisons AS comparison
JOIN stored_runs AS candidate ON candidate.run = comparison.run
LEFT JOIN stored_runs AS other ON other.run = comparison.baseline;
