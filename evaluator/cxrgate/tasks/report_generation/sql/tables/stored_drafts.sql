-- Key: run, case_id
-- One row for each completed study. The overlap is NULL where it has no reference.
CREATE TABLE IF NOT EXISTS stored_drafts (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    outcome VARCHAR NOT NULL,
    report VARCHAR NOT NULL,        -- whole, but for any reasoning
    scored_text VARCHAR NOT NULL,   -- the section that is scored; blank unless the outcome is answered
    is_unsectioned BOOLEAN NOT NULL,
    ngrams INTEGER[],               -- sacrebleu's 4 counts of matches, 4 of n-grams, and the 2 lengths
    rouge_l DOUBLE,
    normal_ngrams INTEGER[],        -- the same for one constant normal report
    normal_rouge_l DOUBLE
);
