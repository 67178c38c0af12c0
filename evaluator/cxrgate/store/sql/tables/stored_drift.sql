-- Key: run, period, class, metric
CREATE TABLE IF NOT EXISTS stored_drift (
    run VARCHAR NOT NULL,
    period VARCHAR NOT NULL,            -- 2026-01, 2026-W05 or 2026-01-31
    period_start DATE NOT NULL,
    class VARCHAR,
    metric VARCHAR NOT NULL,
    n INTEGER NOT NULL,
    value DOUBLE,
    reference DOUBLE,
    low DOUBLE,                         -- the control limits, beyond which there is an alarm
    high DOUBLE,
    alarm BOOLEAN,                      -- NULL where there are too few patients to tell
    detail VARCHAR,                     -- for a distribution, the share that moved
    began VARCHAR,                      -- for an alarm, the period in which the change most likely began
    subgroup_by VARCHAR,                -- and the subgroup that carries it, if one does
    subgroup VARCHAR
);
