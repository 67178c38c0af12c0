-- The runs whose costly views are computed for each query. A large run that has finished keeps their rows in tables,
-- until any change to its results, or to a threshold, moves finished_at.
CREATE OR REPLACE VIEW unsummarised_runs AS
SELECT run FROM stored_runs ANTI JOIN (SELECT run, as_of AS finished_at FROM stored_summaries) AS kept USING (run, finished_at);
