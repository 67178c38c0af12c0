-- Key: run, probe, metric
CREATE TABLE IF NOT EXISTS stored_audit_metrics (
    run VARCHAR NOT NULL,
    probe VARCHAR NOT NULL,
    metric VARCHAR NOT NULL,
    probe_run VARCHAR NOT NULL,     -- the rerun, whose responses are stored like any run's; '' until it is measured
    n INTEGER NOT NULL,
    patients INTEGER NOT NULL,
    coverage DOUBLE,
    original DOUBLE,                -- the audited run's metric, on the same cases
    probed DOUBLE,
    change DOUBLE,
    low DOUBLE,
    high DOUBLE,
    method VARCHAR                  -- of the interval; NULL for the bootstrap
);
