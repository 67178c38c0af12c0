-- Key: run, case_id
-- One row for each planned study.
CREATE TABLE IF NOT EXISTS stored_reference_reports (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    reference VARCHAR,              -- the section that is scored
    context VARCHAR,
    statuses VARCHAR[]              -- from a label file, by class position: present, absent or uncertain
);
