-- The boards of the view `leaderboard`, which reads and ranks every run in the file, for these runs alone.
-- Safe: board, task, metric, better, run, value, low, high, n, coverage, place
-- Free text: tags
SELECT
    dense_rank() OVER (ORDER BY task, conditions) AS board, task, metric, better, run, tags, value, low, high, n, coverage,
    CASE WHEN ranked THEN rank() OVER (PARTITION BY task, conditions, ranked ORDER BY round(merit, 12) DESC) END AS place
FROM (
    SELECT
        run, task, tags, metric, better, value, low, high, n,
        CASE better WHEN 'lower' THEN -value ELSE value END AS merit,
        least(runs.coverage, headline.coverage) AS coverage,
        value IS NOT NULL AND least(runs.coverage, headline.coverage) = 1 AS ranked,
        board AS conditions
    FROM runs
    JOIN run_boards USING (run)
    JOIN task_headlines USING (task)
    LEFT JOIN (
        SELECT run, metric, better, value, low, high, n, coverage
        FROM metrics
        WHERE run IN ($run) AND class IS NULL AND subgroup_by IS NULL AND part_by IS NULL
    ) AS headline USING (run, metric)
    WHERE run IN ($run)
) AS entries
ORDER BY board, place, merit DESC, run;
