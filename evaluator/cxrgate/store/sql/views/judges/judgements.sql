-- A row for each call to a judge about a case. outcome is read, unreadable, failed or pending.
CREATE OR REPLACE VIEW judgements AS
SELECT
    run, case_id, judge, step, outcome, problem, ratings, prompt, reply, reasoning,
    model_version, judged_at, latency_ms, input_tokens, output_tokens, cost_usd
FROM stored_judgements;
