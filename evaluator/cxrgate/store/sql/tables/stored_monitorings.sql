-- Key: run
-- The last use of `cxrgate monitor` on each run.
CREATE TABLE IF NOT EXISTS stored_monitorings (
    run VARCHAR NOT NULL,
    reference_run VARCHAR NOT NULL,
    period_length VARCHAR NOT NULL,     -- day, week or month
    result VARCHAR NOT NULL,            -- steady, alarm or inconclusive
    notes VARCHAR[] NOT NULL,
    monitored_at TIMESTAMP NOT NULL,
    results_as_of TIMESTAMP,
    reference_as_of TIMESTAMP
);
