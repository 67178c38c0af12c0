-- A row for each board and tag value, such as domain = medical: the mean of its ranked runs.
CREATE OR REPLACE VIEW leaderboard_by_tag AS
SELECT
    board, task, tag, tag_value, metric, count(*) AS runs,
    avg(score) AS score, min(score) AS worst, max(score) AS best,
    avg(coarse) AS coarse, avg(fine) AS fine, avg(semantic) AS semantic
FROM (
    SELECT *, unnest(map_keys(tags)) AS tag, unnest(map_values(tags)) AS tag_value FROM leaderboard WHERE rank IS NOT NULL
) AS tagged
GROUP BY ALL;
