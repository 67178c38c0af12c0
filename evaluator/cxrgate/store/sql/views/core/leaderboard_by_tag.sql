-- A row for each board and tag value, such as domain = medical: the mean over its models.
-- A model with several ranked runs counts once, at their mean.
CREATE OR REPLACE VIEW leaderboard_by_tag AS
SELECT
    board, task, tag, tag_value, metric, count(*) AS models, sum(runs)::BIGINT AS runs,
    avg(score) AS score,
    CASE WHEN bool_or(lower_is_better) THEN max(score) ELSE min(score) END AS worst,
    CASE WHEN bool_or(lower_is_better) THEN min(score) ELSE max(score) END AS best,
    avg(coarse) AS coarse, avg(fine) AS fine, avg(semantic) AS semantic
FROM (
    SELECT
        board, task, tag, tag_value, metric, model, model_version, endpoint, count(*) AS runs,
        bool_or(better = 'lower') AS lower_is_better,
        avg(score) AS score, avg(coarse) AS coarse, avg(fine) AS fine, avg(semantic) AS semantic
    FROM (
        SELECT *, unnest(map_keys(tags)) AS tag, unnest(map_values(tags)) AS tag_value FROM leaderboard WHERE rank IS NOT NULL
    ) AS tagged
    JOIN (SELECT run, model_version, model_settings['endpoint'] AS endpoint FROM stored_runs) AS served USING (run)
    GROUP BY ALL
) AS by_model
GROUP BY ALL;
