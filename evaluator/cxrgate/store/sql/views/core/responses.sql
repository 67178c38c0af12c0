-- A row for each question that was asked, with its final result under the run's parser.
-- correct is NULL for a failed call, which is no answer, and for calls that are not questions.
CREATE OR REPLACE VIEW responses AS
SELECT
    run, case_id, step,
    CASE
        WHEN turn IS NULL THEN finish
        WHEN answer IS NOT NULL OR short_answer IS NOT NULL THEN 'answered'
        WHEN finish <> 'answered' THEN finish
        WHEN sounds_refused THEN 'refused'
        ELSE 'unparsed'
    END AS outcome,
    reply, answer,
    coalesce(short_answer, nullif(array_to_string(list_select(options, answer), ', '), '')) AS answer_text,
    CASE WHEN turn IS NOT NULL AND finish <> 'failed' THEN coalesce(answer = truth, short_answer_correct, false) END AS correct,
    latency_ms,
    turn, hint, question, options, truth, accepted, multiple,
    careful AS careful_answer, published AS published_answer,
    reasoning, finish_reason, echoed_prompt, error, attempts, input_tokens, output_tokens, cost_usd, model_version, request_id
FROM (
    SELECT stored_responses.*, CASE WHEN settings['parser'] = 'published' THEN published ELSE careful END AS answer
    FROM stored_responses
    JOIN stored_runs USING (run)
) AS parsed
LEFT JOIN stored_questions USING (run, case_id, step);
