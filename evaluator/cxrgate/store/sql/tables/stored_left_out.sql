-- Key: run, case_id
-- Listed cases that the run does not hold, with their truth, so that a gate can tell what they might have changed.
CREATE TABLE IF NOT EXISTS stored_left_out (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,          -- excluded, other_view, unpredicted_view, unpredicted or other_split
    patient VARCHAR,
    site VARCHAR,
    attributes MAP(VARCHAR, VARCHAR) NOT NULL,
    labels TINYINT[]                -- as in stored_cases
);
