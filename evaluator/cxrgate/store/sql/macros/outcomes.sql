-- How often each of the model's behaviours occurs in a list of outcomes, as a struct that unnest() turns into columns.
-- A failed call is no behaviour of the model, and is counted apart.
CREATE OR REPLACE MACRO count_outcome(outcomes, outcome) AS coalesce(list_histogram(outcomes)[outcome], 0)::BIGINT;
CREATE OR REPLACE MACRO count_outcomes(outcomes) AS {
    'answered': count_outcome(outcomes, 'answered'),
    'unparsed': count_outcome(outcomes, 'unparsed'),
    'empty': count_outcome(outcomes, 'empty'),
    'refused': count_outcome(outcomes, 'refused'),
    'filtered': count_outcome(outcomes, 'filtered'),
    'truncated': count_outcome(outcomes, 'truncated')
};
