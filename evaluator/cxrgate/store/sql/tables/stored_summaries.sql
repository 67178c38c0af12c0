-- Key: run
-- The large runs whose costly views have their rows kept in tables. An upgrade of any SQL empties this.
CREATE TABLE IF NOT EXISTS stored_summaries (
    run VARCHAR NOT NULL,
    as_of TIMESTAMP NOT NULL        -- the run's finished_at when they were computed
);
