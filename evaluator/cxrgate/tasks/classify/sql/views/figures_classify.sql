-- Classification's rows of `metrics`. Coverage is a count, not an estimate, so its interval is itself.
CREATE OR REPLACE VIEW figures_classify AS
SELECT
    run, metric, class, part_by, part, subgroup_by, subgroup, better, n, value, coverage, positives, classes,
    CASE WHEN metric = 'coverage' THEN value END AS low,
    CASE WHEN metric = 'coverage' THEN value END AS high
FROM class_gaps;
