-- A row for each metric on which `cxrgate compare` held a run against a baseline.
-- It is outdated once the results or thresholds of either have changed.
CREATE OR REPLACE VIEW comparisons AS
SELECT
    comparison.* EXCLUDE (results_as_of, baseline_as_of, method, p_mcnemar),
    coalesce(
        comparison.results_as_of <> candidate.results_as_of OR baseline_as_of <> other.results_as_of,
        -- Store format 1 kept only the time of the comparison.
        greatest(candidate.results_as_of, other.results_as_of) > compared_at
    ) AS outdated,
    CASE WHEN low IS NOT NULL THEN coalesce(method, 'bootstrap') END AS method,
    p_mcnemar,
    CASE
        WHEN low <= 0 AND high >= 0 THEN 'unclear'
        WHEN (low > 0) = (better = 'higher') THEN 'better'
        WHEN low IS NOT NULL THEN 'worse'
    END AS change
FROM stored_comparisons AS comparison
JOIN run_revisions AS candidate ON candidate.run = comparison.run
LEFT JOIN run_revisions AS other ON other.run = comparison.baseline;
