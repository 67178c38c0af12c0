-- Key: run, case_id, step
-- The planned questions whose replies a judge rates.
CREATE TABLE IF NOT EXISTS stored_open_questions (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    step VARCHAR NOT NULL,
    turn INTEGER NOT NULL,          -- from 1, among all the case's questions
    question VARCHAR NOT NULL,
    images VARCHAR[] NOT NULL,
    reference VARCHAR,
    rubric VARCHAR,
    scales VARCHAR[] NOT NULL
);
