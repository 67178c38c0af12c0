-- dice_drop and iou_drop: the home site's mean minus each other site's, so that positive is worse.
-- Sites share no patients, so the interval is Newcombe's square-and-add of the two means' own intervals.
CREATE OR REPLACE VIEW figures_segment AS
WITH by_site AS (
    SELECT
        figure.run, figure.metric, figure.class, figure.subgroup AS site, n, value, coverage, patients,
        value - stored.low AS down, stored.high - value AS up,
        recipe ->> '$.benchmark.home' AS home
    FROM figures_means AS figure
    JOIN stored_runs ON stored_runs.run = figure.run
    LEFT JOIN stored_intervals AS stored
        ON stored.run = figure.run AND stored.metric = figure.metric AND stored.class IS NOT DISTINCT FROM figure.class
        AND stored.subgroup_by = figure.subgroup_by AND stored.subgroup = figure.subgroup
    WHERE figure.metric IN ('dice', 'iou') AND figure.subgroup_by = 'site'
)
SELECT
    away.run, away.metric || '_drop' AS metric, away.class, 'site' AS subgroup_by, away.site AS subgroup,
    'lower' AS better, away.n,
    base.value - away.value AS value,
    base.value - away.value - sqrt(pow(base.down, 2) + pow(away.up, 2)) AS low,
    base.value - away.value + sqrt(pow(base.up, 2) + pow(away.down, 2)) AS high,
    least(base.coverage, away.coverage) AS coverage,
    away.patients,
    away.home AS reference_subgroup,
    'mover' AS method
FROM by_site AS away
JOIN by_site AS base
    ON base.run = away.run AND base.metric = away.metric AND base.class IS NOT DISTINCT FROM away.class
    AND base.site = away.home
WHERE away.site <> away.home;
