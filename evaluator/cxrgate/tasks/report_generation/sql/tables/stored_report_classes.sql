-- Key: run, class
-- The findings that a run's judges look for.
CREATE TABLE IF NOT EXISTS stored_report_classes (
    run VARCHAR NOT NULL,
    class VARCHAR NOT NULL,
    position INTEGER NOT NULL,      -- from 1
    training_prevalence DOUBLE
);
