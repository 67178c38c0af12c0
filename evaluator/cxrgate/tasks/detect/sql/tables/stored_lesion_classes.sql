-- Key: run, class
CREATE TABLE IF NOT EXISTS stored_lesion_classes (
    run VARCHAR NOT NULL,
    class VARCHAR NOT NULL,         -- as the truth spells it
    position INTEGER,               -- from 1, as the lists of labels, scores and marks have it; NULL when not evaluated
    not_evaluated VARCHAR,          -- why, when position is NULL
    prompt_name VARCHAR,
    model_label VARCHAR,
    band VARCHAR,
    threshold DOUBLE NOT NULL
);
