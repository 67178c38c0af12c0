-- A row for each metric of any benchmark. Policies use these names.
-- A metric may cover one subgroup of the cases (a site, a path, a sex) and one part of the task (a stage, a band).
-- group_by and group_value join the two with a slash, and are NULL for the whole run.
CREATE OR REPLACE VIEW metrics AS
SELECT
    figure.run, figure.metric, figure.class,
    nullif(concat_ws('/', figure.subgroup_by, figure.part_by), '') AS group_by,
    nullif(concat_ws('/', figure.subgroup, figure.part), '') AS group_value,
    figure.n, figure.value,
    CASE WHEN figure.value IS NOT NULL THEN coalesce(figure.low, stored.low) END AS low,
    CASE
        -- A run begun in store format 1 has a stored bound that does not allow for empty predictions, and is too low.
        WHEN figure.metric = 'hd95' AND stored_runs.listed IS NULL THEN NULL
        WHEN figure.value IS NOT NULL THEN coalesce(figure.high, stored.high)
    END AS high,
    figure.* EXCLUDE (run, metric, class, n, value, low, high, method),
    CASE
        WHEN figure.value IS NULL THEN NULL
        WHEN figure.method IS NOT NULL THEN figure.method
        WHEN figure.low = figure.high THEN 'exact'
        WHEN stored.method = 'wilson' THEN 'wilson-effective-n'     -- as store format 1 called it
        ELSE stored.method
    END AS method,
    stored.driven_by,
    -- For a judged metric, how the worst of its judges did in their test.
    judged.judge_score, judged.judge_test
FROM all_figures AS figure
JOIN stored_runs ON stored_runs.run = figure.run
LEFT JOIN (
    SELECT
        run, any_value(metrics) AS names, min(test_score) AS judge_score,
        coalesce(min(test_result) FILTER (test_result <> 'passed'), 'passed') AS judge_test
    FROM judge_standing
    GROUP BY run
) AS judged ON judged.run = figure.run AND list_contains(judged.names, regexp_replace(figure.metric, '_change$', ''))
LEFT JOIN stored_intervals AS stored
    ON stored.run = figure.run
    AND stored.metric = figure.metric
    AND stored.class IS NOT DISTINCT FROM figure.class
    AND stored.part_by IS NOT DISTINCT FROM figure.part_by
    AND stored.part IS NOT DISTINCT FROM figure.part
    AND stored.subgroup_by IS NOT DISTINCT FROM figure.subgroup_by
    AND stored.subgroup IS NOT DISTINCT FROM figure.subgroup;
