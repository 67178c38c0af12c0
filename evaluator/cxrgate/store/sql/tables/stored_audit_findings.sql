-- Key: run, probe
-- One for each probe, and for each part of the leakage screen. It is stored as inconclusive before the check starts.
CREATE TABLE IF NOT EXISTS stored_audit_findings (
    run VARCHAR NOT NULL,
    probe VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    result VARCHAR NOT NULL,        -- clear, flagged or inconclusive
    finding VARCHAR NOT NULL,       -- one sentence, with no case id
    n INTEGER NOT NULL,             -- the cases that it looked at
    leaks STRUCT(case_id VARCHAR, other VARCHAR, similarity DOUBLE)[],
    audited_at TIMESTAMP NOT NULL,
    run_completed INTEGER           -- the run's completed cases at the time; NULL in store format 1
);
