-- Key: run, case_id
-- The row is there from the start, and gets its estimate when the case is completed.
CREATE TABLE IF NOT EXISTS stored_ages (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    age DOUBLE NOT NULL,
    estimate DOUBLE
);
