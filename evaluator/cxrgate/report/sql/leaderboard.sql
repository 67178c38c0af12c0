-- Ranked among these runs alone. Runs share a board only when they had the same cases and rules.
SELECT
    board, task, metric, run, model, tags, score AS value, low, high, coverage,
    CASE WHEN coverage = 1 AND score IS NOT NULL THEN
        rank() OVER (PARTITION BY board, coverage = 1 ORDER BY round(score, 12) DESC)
    END AS place
FROM leaderboard
WHERE run IN ($run)
ORDER BY board, place, value DESC, run;
