-- Key: run, case_id, step
-- Every question of a planned conversation, asked yet or not.
CREATE TABLE IF NOT EXISTS stored_questions (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    step VARCHAR NOT NULL,
    turn INTEGER NOT NULL,          -- from 1
    question VARCHAR NOT NULL,
    images VARCHAR[] NOT NULL,
    options VARCHAR[] NOT NULL,     -- empty for a short exact answer
    truth INTEGER[] NOT NULL,       -- sorted option numbers
    accepted VARCHAR[] NOT NULL,    -- the right short answers
    multiple BOOLEAN NOT NULL,
    letters BOOLEAN NOT NULL        -- the options are shown as A, B, C
);
