-- Key: run, position
-- A summarised run's rows of class_prevalences.
CREATE TABLE IF NOT EXISTS stored_class_prevalences (
    run VARCHAR NOT NULL,
    position BIGINT NOT NULL,
    labelled_prevalence DOUBLE
);
