-- A row for each run, ranked on its task's headline metric. Runs share a board only when their metrics can be
-- compared: the same cases, oracle, parser, wording and classes. A run with less than full coverage has no rank,
-- nor has one whose headline rests on a judge that failed its test.
CREATE OR REPLACE VIEW leaderboard AS
SELECT
    board,
    CASE WHEN ranked THEN rank() OVER (PARTITION BY board, ranked ORDER BY round(merit, 12) DESC) END AS rank,
    * EXCLUDE (board, ranked, merit)
FROM (
    SELECT
        board, run, task, model, tags, metric, score, low, high, coarse, fine, semantic,
        least(runs.coverage, headline.coverage) AS coverage,
        score IS NOT NULL AND least(runs.coverage, headline.coverage) = 1 AND coalesce(judge_test, 'passed') = 'passed' AS ranked,
        better, judge_score,
        CASE better WHEN 'lower' THEN -score ELSE score END AS merit
    FROM runs
    JOIN run_boards USING (run)
    JOIN task_headlines USING (task)
    LEFT JOIN (
        SELECT run, metric, value AS score, low, high, coverage, better, judge_score, judge_test
        FROM metrics
        WHERE class IS NULL AND subgroup_by IS NULL AND part_by IS NULL
    ) AS headline USING (run, metric)
    LEFT JOIN (
        SELECT
            run,
            max(value) FILTER (part = 'coarse') AS coarse,
            max(value) FILTER (part = 'fine') AS fine,
            max(value) FILTER (part = 'semantic') AS semantic
        FROM figures_means
        WHERE metric = 'oracle_passed' AND part_by = 'level' AND subgroup_by IS NULL
        GROUP BY run
    ) AS levels USING (run)
    WHERE probe IS NULL
) AS entries;
