-- A row for each step and option number: how often the model picks it, against how often it is right.
-- A model that always says Yes, or always takes the first mask, has a picked_share of 1 and a large bias.
CREATE OR REPLACE VIEW answer_bias AS
SELECT
    run, step, option,
    CASE WHEN count(DISTINCT label) = 1 THEN min(label) END AS option_text,
    count(*) AS n,
    avg(picked) AS picked_share,
    wilson_low(avg(picked), count(*)) AS picked_low,
    wilson_high(avg(picked), count(*)) AS picked_high,
    avg(is_right) AS true_share,
    avg(picked) - avg(is_right) AS bias
FROM (
    SELECT
        run, step, option, options[option] AS label,
        list_contains(answer, option)::INTEGER AS picked, list_contains(truth, option)::INTEGER AS is_right
    FROM (
        SELECT run, step, options, answer, truth, unnest(range(1, len(options) + 1))::INTEGER AS option
        FROM graded_questions
        WHERE answer IS NOT NULL
    ) AS offered
) AS picks
GROUP BY run, step, option;
