-- Whether each run's kept summary is that of its present results. Any change to them, or to a threshold, moves finished_at.
CREATE OR REPLACE VIEW run_summaries AS
SELECT run, coalesce(as_of = finished_at, false) AS is_summarised
FROM stored_runs
LEFT JOIN stored_summaries USING (run);
