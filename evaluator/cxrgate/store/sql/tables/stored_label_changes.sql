-- Key: run, case_id, class
-- How the labels of a run that `cxrgate relabel` made differ from its parent's.
CREATE TABLE IF NOT EXISTS stored_label_changes (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    class VARCHAR NOT NULL,
    was TINYINT,
    label TINYINT,
    for_model BOOLEAN               -- NULL where the model gave no score
);
