-- Key: run, case_id, step
-- What a judge is shown of a reply, once its case is completed.
CREATE TABLE IF NOT EXISTS stored_open_answers (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    step VARCHAR NOT NULL,
    answer VARCHAR NOT NULL         -- without reasoning; blank if it was refused, filtered or cut off
);
