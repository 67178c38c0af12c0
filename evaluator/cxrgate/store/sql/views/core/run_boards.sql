-- Runs share a board when they agree on every one of `run_conditions`.
CREATE OR REPLACE VIEW run_boards AS
SELECT run, task || '-' || left(md5(string_agg(value, '|' ORDER BY position) FILTER (usual IS NOT true)), 8) AS board
FROM run_conditions
JOIN stored_runs USING (run)
GROUP BY run, task;
