-- A row for each run. planned, completed and failed count the cases that are in this file.
CREATE OR REPLACE VIEW runs AS
SELECT
    run, task, model,
    coalesce(plan.planned, 0) AS planned,
    coalesce(done.completed, 0) AS completed,
    coalesce(done.failed, 0) AS failed,
    coalesce(done.completed, 0) / nullif(total_cases, 0) AS coverage,
    CASE
        WHEN coalesce(done.completed, 0) = total_cases THEN 'complete'
        WHEN coalesce(done.completed, 0) = plan.planned THEN 'shards missing'
        ELSE 'incomplete'
    END AS status,
    total_cases,
    coalesce(left_out.excluded, 0) AS excluded,
    unpredicted, sample_limit, tags, notes, origin, parent, probe, model_version, settings, model_settings, assumed,
    data_sha256, policy_sha256, software, started_at, finished_at,
    coalesce((recipe -> '$.confirmed')::VARCHAR[], []) AS confirmed
FROM stored_runs
LEFT JOIN (SELECT run, count(*) AS planned FROM stored_cases GROUP BY run) AS plan USING (run)
LEFT JOIN (
    SELECT run, count(*) FILTER (completed) AS completed, count(*) FILTER (NOT completed) AS failed
    FROM stored_results
    GROUP BY run
) AS done USING (run)
LEFT JOIN (SELECT run, count(*) AS excluded FROM stored_exclusions GROUP BY run) AS left_out USING (run);
