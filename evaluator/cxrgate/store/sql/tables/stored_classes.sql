-- Key: run, class
CREATE TABLE IF NOT EXISTS stored_classes (
    run VARCHAR NOT NULL,
    class VARCHAR NOT NULL,         -- as the label file spells it
    position INTEGER,               -- from 1, in the lists of labels and scores; NULL when asked for but not evaluated
    not_evaluated VARCHAR,          -- why, when position is NULL
    prompt_name VARCHAR,
    model_label VARCHAR,
    seen BOOLEAN,                   -- NULL when nobody said
    training_positives BIGINT,
    training_prevalence DOUBLE,
    threshold DOUBLE NOT NULL,
    threshold_source VARCHAR,
    deployment_prevalence DOUBLE,
    threshold_set_at TIMESTAMP,     -- NULL while it is the one that the run began with
    prevalence_set_at TIMESTAMP
);
